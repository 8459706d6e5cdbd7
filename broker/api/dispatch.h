/* dispatch.h - The table of handlers. Each gets a decoded request, and answers now or later. */
#pragma once

#include "broker/api/request.h"

/* Decodes the frame into the request and runs its handler, or closes the connection. */
void dispatch(struct request *request, struct slice frame);

request_step handle_produce;
request_step handle_fetch;
request_step handle_list_offsets;
request_step handle_offset_for_leader_epoch;
request_step handle_metadata;
request_step handle_describe_cluster;
request_step handle_find_coordinator;
request_step handle_join_group;
request_step handle_sync_group;
request_step handle_heartbeat;
request_step handle_leave_group;
request_step handle_offset_commit;
request_step handle_txn_offset_commit;
request_step handle_offset_fetch;
request_step handle_offset_delete;
request_step handle_describe_groups;
request_step handle_list_groups;
request_step handle_delete_groups;
request_step handle_rebalance_group;
request_step handle_init_producer_id;
request_step handle_write_txn_markers;
request_step handle_describe_producers;
request_step handle_add_partitions_to_txn;
request_step handle_add_offsets_to_txn;
request_step handle_end_txn;
request_step handle_describe_transactions;
request_step handle_list_transactions;
request_step handle_sasl_handshake;
request_step handle_sasl_authenticate;
request_step handle_delete_records;
request_step handle_describe_acls;
request_step handle_create_acls;
request_step handle_delete_acls;
request_step handle_describe_configs;
request_step handle_alter_configs;
request_step handle_describe_log_dirs;
request_step handle_incremental_alter_configs;
request_step handle_describe_client_quotas;
request_step handle_alter_client_quotas;
request_step handle_describe_user_scram_credentials;
request_step handle_alter_user_scram_credentials;
request_step handle_inspect_broker;
request_step handle_report_status;
request_step handle_leader_and_isr;
request_step handle_update_metadata;
request_step handle_stop_replica;
request_step handle_controller_call;
