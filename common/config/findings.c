/* findings.c - What each kind of finding means, and what to do. docs/migrating.md lists them. */
#include "common/config/findings.h"

#include <stdarg.h>
#include <stdio.h>

enum {
    TEXT_MAX_BYTES = 1024
};

/* clang-format off */
const struct finding_advice finding_advice[FINDING_KIND_COUNT] = {
    [FINDING_KRAFT] = {"kraft",
        "The cluster is in KRaft mode, or on its way there.",
        "Revert the migration as Kafka's manual describes, which ends with deleting /controller "
        "and /migration. If it was finalized, copy the topics to a new cluster with MirrorMaker 2."},
    [FINDING_OLD_PROTOCOL] = {"old-protocol",
        "Brokers speak an older protocol to each other than Kafka 3.9's.",
        "Upgrade every broker to Kafka 3.9. Then set inter.broker.protocol.version=3.9 on each, or "
        "remove it, and restart them one at a time."},
    [FINDING_TIERED_STORAGE] = {"tiered-storage",
        "Rookery has no tiered storage, and could not serve the records that are only there.",
        "Copy each tiered topic to one without remote.storage.enable, and delete it. Then remove "
        "remote.log.storage.system.enable from every broker."},
    [FINDING_PLUG_IN] = {"plug-in",
        "Rookery runs no Java classes.",
        "Remove the setting, once you can do without the class. Built in are Kafka's ACLs, PLAIN "
        "and SCRAM, ssl.principal.mapping.rules, quotas and /metrics. Write out the values that a "
        "config provider supplies."},
    [FINDING_FOLLOWER_FETCHING] = {"follower-fetching",
        "Rookery's followers serve no consumers.",
        "Remove replica.selector.class, and allow for more traffic between racks. Clients may keep "
        "client.rack."},
    [FINDING_JAVA_STORE] = {"jks-store",
        "A key store or trust store is in a format of Java's own.",
        "Convert it to PKCS12, which Kafka reads too, and name the new file in the setting, with "
        "the type PKCS12."},
    [FINDING_TLS] = {"tls",
        "A listener's TLS cannot be set up.",
        "Mend the store or the setting, and let the broker's user read the files."},
    [FINDING_MECHANISM] = {"sasl-mechanism",
        "Rookery has no Kerberos and no OAuth.",
        "Move clients and brokers to SCRAM, PLAIN or certificates. Then name only those mechanisms "
        "in sasl.enabled.mechanisms and sasl.mechanism.inter.broker.protocol."},
    [FINDING_DELEGATION_TOKENS] = {"delegation-tokens",
        "Rookery has no delegation tokens.",
        "Give their holders SCRAM users, and remove the tokens' key from every broker."},
    [FINDING_JAAS_FILE] = {"jaas-file",
        "Users or a login are not in the settings, and Rookery reads no JAAS file.",
        "Copy the module from the KafkaServer section of the file that "
        "-Djava.security.auth.login.config names into that setting. Kafka takes it there too."},
    [FINDING_ZOOKEEPER_TLS] = {"zookeeper-tls",
        "Rookery has no TLS to ZooKeeper.",
        "Remove zookeeper.ssl.*, and point zookeeper.connect at a plain clientPort, or at a TLS "
        "proxy on this host, such as stunnel."},
    [FINDING_ZOOKEEPER_SASL] = {"zookeeper-sasl",
        "Rookery has no SASL to ZooKeeper.",
        "Remove zookeeper.sasl.*, and turn off sessionRequireClientSASLAuth and enforce.auth.* on "
        "ZooKeeper's servers."},
    [FINDING_ZOOKEEPER_ACLS] = {"zookeeper-acls",
        "ZooKeeper's ACLs would shut out this broker, or Kafka's.",
        "If Kafka protected the tree, restart its brokers with zookeeper.set.acl=false and run "
        "zookeeper-security-migration.sh --zookeeper.acl unsecure; protect it again once the last "
        "has gone. If Rookery did, correct zookeeper.digest.credentials.file."},
    [FINDING_ZOOKEEPER_AWAY] = {"zookeeper-unreachable",
        "ZooKeeper could not be read.",
        "Check that it is running, and zookeeper.connect and zookeeper.connection.timeout.ms. The "
        "port must be one without TLS."},
    [FINDING_DYNAMIC_PASSWORD] = {"dynamic-password",
        "Kafka keeps a secret encrypted in ZooKeeper, which Rookery does not read.",
        "Write it in the broker's file, under the same name."},
    [FINDING_DYNAMIC_LISTENER] = {"dynamic-listener",
        "A listener was changed at run time, in a way that Rookery takes only from the file.",
        "Write the same value in the broker's file, or delete it with kafka-configs.sh."},
    [FINDING_IDENTITY] = {"identity",
        "The settings, the log directories and ZooKeeper are not of one broker and one cluster.",
        "Check broker.id, log.dirs, and zookeeper.connect with its chroot. If ZooKeeper has lost "
        "its data, restore that."},
    [FINDING_UNREADABLE] = {"unreadable",
        "Something could not be read, and so was not checked.",
        "Run the check on the broker's host, as its user. If a disk has failed, repair it first."},
    [FINDING_BAD_SETTING] = {"bad-setting",
        "Rookery does not start with these settings.",
        "Correct or remove each. docs/configuration.md says what is allowed."},

    [FINDING_DISK_MOVE] = {"disk-move",
        "A replica is moving between this broker's disks. Rookery would abandon the new copy.",
        "Let Kafka run until kafka-reassign-partitions.sh --verify says that the move is done."},
    [FINDING_DIRECTORY] = {"directory",
        "A log directory is not as a broker's would be.",
        "Check log.dirs, and run the check as Rookery will run: on the broker's host, as its user "
        "and in its working directory."},
    [FINDING_ADDRESS] = {"address",
        "Clients may be told another address than Kafka tells them.",
        "Write the address in advertised.listeners."},
    [FINDING_JAVA_OPTION] = {"java-option",
        "Kafka is started with options that are not in the file.",
        "Give each --override to this check and to `rookery serve`. Rookery reads no JAAS file and "
        "no system property."},
    [FINDING_IGNORED_SETTING] = {"ignored-setting",
        "These lines have no effect.",
        "They may stay, for going back. Correct any that is misspelt."},
    [FINDING_IGNORED_ZNODE] = {"ignored-in-zookeeper",
        "These settings in ZooKeeper have no effect.",
        "If a broker's is one that Rookery has, write it in the file. Delete them once you will "
        "not go back."},
    [FINDING_DEFAULT] = {"default",
        "The file leaves these to a default that differs from Kafka's.",
        "Set any that should not change. docs/configuration.md gives the reasons."},
    [FINDING_JMX] = {"jmx",
        "Rookery has no JMX, so whatever reads Kafka's MBeans will stop working.",
        "Scrape /metrics at http.listener. docs/migrating.md maps the common MBeans to metrics."},
};
/* clang-format on */

void findings_add(struct findings *findings, enum finding_kind kind, enum finding_reach reach,
                  const char *format, ...)
{
    char text[TEXT_MAX_BYTES];
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    VEC_PUSH(findings->all,
             (struct finding){kind, reach, arena_memdup(&findings->arena, text, strlen(text) + 1)});
}

void findings_free(struct findings *findings)
{
    VEC_FREE(findings->all);
    arena_free(&findings->arena);
}
