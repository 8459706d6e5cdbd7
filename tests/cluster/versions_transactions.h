/* versions_transactions.h - Trials for versions.c. They need broker 1 alone, with ORDERS. */
#pragma once

void try_add_partitions_to_txn(int version);
void try_add_offsets_to_txn(int version);
void try_end_txn(int version);
void try_describe_transactions(int version);
void try_list_transactions(int version);
