/* versions_clients.h - Trials for versions.c, of the APIs for quotas and users. They need broker 1.
 */
#pragma once

void try_describe_client_quotas(int version);
void try_alter_client_quotas(int version);
void try_describe_user_scram_credentials(int version);
void try_alter_user_scram_credentials(int version);
