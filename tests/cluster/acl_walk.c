/* acl_walk.c - Walks the table of APIs, with requests made from their schemas. */
#include "common/auth/acl.h"
#include "common/protocol/part.h"
#include "tests/support/acls.h"
#include "tests/support/coordinators.h"
#include "tests/support/security.h"
#include "tests/support/support.h"

static const enum api_key all_apis[] = {
#define API(id, ...) API_##id,
#include "common/protocol/apis.def"
#undef API
};

/* What Kafka 3.9 asks, in the order in which it asks. On purpose not the broker's own table. */
static const struct rule {
    enum api_key api;
    const char *needs[4];
    int since, before; /* Its versions; `before` is 0 for all the rest. */
    int says_so_since; /* Earlier responses have no place for the error. */
    int ids_since;     /* Earlier requests have a place for a topic's id, but may not use it. */
    bool precedes_login;
} rules[] = {
    {API_PRODUCE, {"Write Topic"}},
    {API_FETCH, {"Read Topic"}},
    {API_LIST_OFFSETS, {"Describe Topic"}},
    {API_METADATA, {"Describe Topic", "Create Topic"}, .ids_since = 12},
    {API_LEADER_AND_ISR, {"ClusterAction Cluster"}},
    {API_STOP_REPLICA, {"ClusterAction Cluster"}},
    {API_UPDATE_METADATA, {"ClusterAction Cluster"}},
    {API_CONTROLLED_SHUTDOWN, {"ClusterAction Cluster"}},
    {API_OFFSET_COMMIT, {"Read Group", "Read Topic"}},
    {API_OFFSET_FETCH, {"Describe Group", "Describe Topic"}},
    {API_FIND_COORDINATOR, {"Describe Group"}},
    {API_JOIN_GROUP, {"Read Group"}},
    {API_HEARTBEAT, {"Read Group"}},
    {API_LEAVE_GROUP, {"Read Group"}},
    {API_SYNC_GROUP, {"Read Group"}},
    {API_DESCRIBE_GROUPS, {"Describe Group"}},
    {API_LIST_GROUPS},
    {API_SASL_HANDSHAKE, .precedes_login = true},
    {API_API_VERSIONS, .precedes_login = true},
    {API_CREATE_TOPICS, {"Create Topic"}},
    {API_DELETE_TOPICS, {"Delete Topic"}},
    {API_DELETE_RECORDS, {"Delete Topic"}},
    {API_INIT_PRODUCER_ID, {"Write TransactionalId"}},
    {API_OFFSET_FOR_LEADER_EPOCH, {"Describe Topic"}},
    {API_ADD_PARTITIONS_TO_TXN, {"Write TransactionalId", "Write Topic"}, .before = 4},
    {API_ADD_PARTITIONS_TO_TXN, {"ClusterAction Cluster"}, .since = 4},
    {API_ADD_OFFSETS_TO_TXN, {"Write TransactionalId", "Read Group"}},
    {API_END_TXN, {"Write TransactionalId"}},
    {API_WRITE_TXN_MARKERS, {"ClusterAction Cluster"}},
    {API_TXN_OFFSET_COMMIT, {"Write TransactionalId", "Read Group", "Read Topic"}},
    {API_DESCRIBE_ACLS, {"Describe Cluster"}},
    {API_CREATE_ACLS, {"Alter Cluster"}},
    {API_DELETE_ACLS, {"Alter Cluster"}},
    {API_DESCRIBE_CONFIGS, {"DescribeConfigs Topic"}},
    {API_ALTER_CONFIGS, {"AlterConfigs Topic"}},
    {API_DESCRIBE_LOG_DIRS, {"Describe Cluster"}, .says_so_since = 3},
    {API_SASL_AUTHENTICATE, .precedes_login = true},
    {API_CREATE_PARTITIONS, {"Alter Topic"}},
    {API_DELETE_GROUPS, {"Delete Group"}},
    {API_ELECT_LEADERS, {"Alter Cluster"}},
    {API_INCREMENTAL_ALTER_CONFIGS, {"AlterConfigs Topic"}},
    {API_ALTER_REASSIGNMENTS, {"Alter Cluster"}},
    {API_LIST_REASSIGNMENTS, {"Describe Cluster"}},
    {API_OFFSET_DELETE, {"Delete Group", "Read Topic"}},
    {API_DESCRIBE_CLIENT_QUOTAS, {"DescribeConfigs Cluster"}},
    {API_ALTER_CLIENT_QUOTAS, {"AlterConfigs Cluster"}},
    {API_DESCRIBE_USER_SCRAM_CREDENTIALS, {"Describe Cluster"}},
    {API_ALTER_USER_SCRAM_CREDENTIALS, {"Alter Cluster"}},
    {API_ALTER_PARTITION, {"ClusterAction Cluster"}},
    {API_DESCRIBE_CLUSTER},
    {API_DESCRIBE_PRODUCERS, {"Read Topic"}},
    {API_DESCRIBE_TRANSACTIONS, {"Describe TransactionalId"}},
    {API_LIST_TRANSACTIONS},
    {API_ALLOCATE_PRODUCER_IDS, {"ClusterAction Cluster"}},
    {API_REBALANCE_GROUP, {"Read Group"}},
    {API_INSPECT_BROKER, {"Describe Cluster"}},
    {API_REPORT_STATUS, {"ClusterAction Cluster"}},
};

static int end_of(const struct rule *rule)
{
    return rule->before != 0 ? rule->before : api_find(rule->api)->version_max + 1;
}

static const struct rule *rule_for(enum api_key api, int version)
{
    for (size_t i = 0; i < ARRAY_LEN(rules); i++)
        if (rules[i].api == api && version >= rules[i].since && version < end_of(&rules[i]))
            return &rules[i];
    FAIL("%s v%d is in the table of APIs, but has no rule here", api_find(api)->name, version);
}

/* Making requests ----------------------------------------------------------------------------- */

/* What a request is about: the one name of a topic, a group and a transactional id. */
struct subject {
    const char *name;
    struct uuid id;
    bool by_id; /* Where it has the choice. */
};

static bool is_one_of(const struct field *field, const char *names)
{
    return strstr(textf(" %s ", names), textf(" %s ", field->name)) != NULL;
}

static void fill(struct part part, const struct subject *subject);

static void fill_value(struct part owner, const struct field *field, void *value,
                       const struct subject *subject)
{
    const struct field *name = part_field(owner, "name");
    bool by_id = part_field(owner, "topic_id") != NULL &&
                 (name == NULL || (subject->by_id && field_nullable(name, owner.version)));

    if (field->type == FIELD_struct)
        fill(part_of(field->schema(), value, owner.version), subject);
    else if (field->type == FIELD_uuid && by_id)
        *(struct uuid *)value = subject->id;
    else if (field->type == FIELD_string && !by_id)
        *(struct slice *)value = slice_of(subject->name);
    else if (field->type == FIELD_records)
        ((struct records *)value)->bytes = BATCH("intruder");
    else if (field->type == FIELD_boolean)
        *(bool *)value = !is_one_of(field, "validate_only");
    else if (is_one_of(field, "type") && field->type == FIELD_int8)
        *(int8_t *)value = ACL_TOPIC; /* Settings have the same number for a topic. */
    else if (is_one_of(field, "acks"))
        *(int16_t *)value = ACKS_ALL;
    else if (is_one_of(field, "count"))
        *(int32_t *)value = 2;
    else if (is_one_of(field, "offset"))
        *(int64_t *)value = 1;
}

/* Each list gets one item, but for those that would make the request about nothing. */
static void fill(struct part part, const struct subject *subject)
{
    for (size_t i = 0; i < part.schema->field_count; i++) {
        const struct field *field = &part.schema->fields[i];
        void *value = part_value(part, field->name);

        if (value == NULL || field->tagged ||
            is_one_of(field, "assignments configs forgotten_topics producer_ids states "
                             "states_filter types_filter"))
            continue;
        if (field->array) {
            value = field->type == FIELD_struct
                        ? codec_new(field->schema(), 1, test_arena())
                        : arena_alloc(test_arena(), field_value_size(field));
            part_set_list(part, field, (struct any_list){value, 1});
        }
        fill_value(part, field, value, subject);
    }
}

static void *request_about(enum api_key api, int version, const struct subject *subject)
{
    const struct schema *schema = api_find(api)->request();
    void *request = codec_new(schema, 1, test_arena());

    fill(part_of(schema, request, (int16_t)version), subject);
    return request;
}

/* Reading responses --------------------------------------------------------------------------- */

static int denial_for(const char *need)
{
    static const int codes[ACL_TYPE_END] = {
        [ACL_TOPIC] = ERR_TOPIC_AUTHORIZATION_FAILED,
        [ACL_GROUP] = ERR_GROUP_AUTHORIZATION_FAILED,
        [ACL_CLUSTER] = ERR_CLUSTER_AUTHORIZATION_FAILED,
        [ACL_TRANSACTIONAL_ID] = ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
    };

    return need != NULL ? codes[acl_type_parse(slice_of(split(need, " ")[1]))] : ERR_NONE;
}

/* The first anywhere in it, or ERR_NONE. */
static int denial_in(struct part part)
{
    const int16_t *code = part_value(part, "error_code");

    if (code != NULL && strstr(error_name(*code), "AUTHORIZATION_FAILED") != NULL)
        return *code;
    for (size_t i = 0; part.schema != NULL && i < part.schema->field_count; i++) {
        const struct field *field = &part.schema->fields[i];

        for (size_t at = 0; field->array && at < part_list(part, field).count; at++) {
            int denial = denial_in(part_item(part, field, at));
            if (denial != ERR_NONE)
                return denial;
        }
    }
    return ERR_NONE;
}

static struct part ask(struct client *client, enum api_key api, int version,
                       const struct subject *subject)
{
    return part_of(api_find(api)->response(),
                   client_call(client, api, version, request_about(api, version, subject)),
                   (int16_t)version);
}

static void blank(struct buffer *bytes, const void *part, size_t len)
{
    for (uint8_t *at; (at = memmem(bytes->data, bytes->len, part, len)) != NULL;)
        memset(at, '?', len);
}

/* Its bytes, less what it repeats of the request. */
static struct slice news_in(struct part response, enum api_key api, const struct subject *subject)
{
    struct encoded encoded = {0};

    frame_encode_response(&(struct request_header){(int16_t)api, response.version}, response.data,
                          &encoded);
    blank(&encoded.bytes, subject->name, strlen(subject->name));
    blank(&encoded.bytes, &subject->id, sizeof subject->id);

    struct slice news = arena_copy(test_arena(), buffer_slice(&encoded.bytes));
    encoded_free(&encoded);
    return news;
}

/* The walks ----------------------------------------------------------------------------------- */

static const char *tree_text(const char *path)
{
    const char *text = textf("%s %d\n", path, znode_read(path).version);

    for (char **name = split(znode_children(path), " "); *name != NULL; name++)
        text = textf("%s%s", text, tree_text(textf("%s/%s", path, *name)));
    return text;
}

static const char *state_of_cluster(void)
{
    return textf("%s%s%s%s%s%s; %s at %d; %s", tree_text("/brokers"), tree_text("/config"),
                 tree_text("/admin"), tree_text("/kafka-acl"), tree_text("/controller_epoch"),
                 read_words(1, ORDERS), group_state("orders"), (int)committed("orders", ORDERS),
                 txn_summary("orders"));
}

static void start_cluster(void)
{
    CLUSTER(.brokers = 1, .security = "SASL_PLAINTEXT",
            .settings =
                ADMIN_RULES QUICK_GROUPS ONE_TXN_PARTITION "auto.create.topics.enable=true");
    topic_create("orders", "1", NULL);
    write_words(1, ORDERS, ACKS_ALL, "a b");
    CHECK_CODE(commit("orders", ORDERS, 2), ERR_NONE);
    CHECK_CODE(transactor_add(transactor_start("orders", TXN_TIMEOUT_MS), ORDERS), ERR_NONE);
}

static void try_as_stranger(struct client *bob, const struct rule *rule, int version, bool by_id)
{
    struct subject real = {"orders", topic_id_of("orders"), by_id};
    struct subject absent = {"absent", uuid_random(), by_id};
    struct part of_real = ask(bob, rule->api, version, &real);
    struct part of_absent = ask(bob, rule->api, version, &absent);
    struct slice news = news_in(of_absent, rule->api, &absent);

    CHECK_CODE(denial_in(of_real),
               version >= rule->says_so_since ? denial_for(rule->needs[0]) : ERR_NONE);
    CHECK(slice_equal(news_in(of_real, rule->api, &real), news));
    CHECK(memmem(news.data, news.len, "orders", strlen("orders")) == NULL);
    CHECK(memmem(news.data, news.len, broker_home(1), strlen(broker_home(1))) == NULL);
}

SCENARIO(acl_walk, no_api_does_or_tells_anything_for_one_with_no_login_or_no_acl)
{
    start_cluster();
    struct client *bob = broker_connect_as(1, "bob");
    struct subject real = {"orders", topic_id_of("orders")};
    const char *before = state_of_cluster();

    for (size_t i = 0; i < ARRAY_LEN(all_apis); i++) {
        const struct api *api = api_find(all_apis[i]);

        for (int version = 0; version <= api->version_max; version++) {
            const struct rule *rule = rule_for(api->key, version);

            if (rule->precedes_login)
                continue;
            scenario_step("%s v%d", api->name, version);
            struct client *nobody = broker_connect_as(1, NULL);
            client_send(nobody, api->key, version, request_about(api->key, version, &real));
            CHECK(client_is_dropped(nobody));
            client_close(nobody);

            try_as_stranger(bob, rule, version, false);
            try_as_stranger(bob, rule, version, version >= rule->ids_since);
        }
    }

    scenario_step("asking for everything");
    struct metadata_response *all =
        client_call(bob, API_METADATA, NEWEST, MESSAGE_NEW(test_arena(), metadata_request));
    CHECK_EQ(all->brokers.count, 1);
    CHECK_EQ(all->topics.count, 0);
    CHECK_TEXT(state_of_cluster(), before);
}

/* It also shows that the other walk's requests were refused for no fault of their own. */
SCENARIO(acl_walk, each_api_opens_to_the_acls_that_kafka_asks_for_and_to_no_fewer)
{
    start_cluster();
    struct client *bob = broker_connect_as(1, "bob");

    for (size_t i = 0; i < ARRAY_LEN(rules); i++) {
        const struct rule *rule = &rules[i];
        struct subject subject = {textf("new-%zu", i), topic_id_of("orders")};

        for (const char *const *need = rule->needs; !rule->precedes_login; need++) {
            for (int version = MAX(rule->since, rule->says_so_since); version < end_of(rule);
                 version++) {
                scenario_step("%s v%d, lacking %s", api_find(rule->api)->name, version,
                              *need != NULL ? *need : "nothing");
                CHECK_CODE(denial_in(ask(bob, rule->api, version, &subject)), denial_for(*need));
            }
            if (*need == NULL)
                break;
            acl_add(1, textf("bob %s%s", *need, strstr(*need, " Cluster") ? "" : " *"));
        }
        acls_clear(1);
    }
}
