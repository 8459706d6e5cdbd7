/* versions_admin.h - Trials for versions.c. They need broker 1 alone, with records in ORDERS. */
#pragma once

void try_controlled_shutdown(int version);
void try_delete_topics(int version);
void try_delete_records(int version);
void try_describe_configs(int version);
void try_alter_configs(int version);
void try_describe_log_dirs(int version);
void try_elect_leaders(int version);
void try_incremental_alter_configs(int version);
void try_alter_reassignments(int version);
void try_list_reassignments(int version);
