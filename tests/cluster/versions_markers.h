/* versions_markers.h - Trials for versions.c. They need broker 1 alone, with records in ORDERS. */
#pragma once

void try_write_txn_markers(int version);
void try_txn_offset_commit(int version);
void try_describe_producers(int version);
