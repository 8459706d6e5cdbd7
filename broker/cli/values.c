#include "broker/cli/values.h"

#include "broker/cli/ids.h"
#include "common/base/topic_name.h"
#include "common/config/config.h"

#include <ctype.h>
#include <inttypes.h>
#include <time.h>

#define refuse(err, ...) fail(err, ERR_INVALID_REQUEST, __VA_ARGS__)

/* Takes what precedes the first `separator`. With none it takes all, and leaves `text` null. */
static struct slice take_until(struct slice *text, char separator)
{
    struct slice all = *text;
    const uint8_t *at = memchr(all.data, separator, all.len);

    if (at == NULL) {
        *text = (struct slice){0};
        return all;
    }
    size_t len = (size_t)(at - all.data);
    *text = (struct slice){at + 1, all.len - len - 1};
    return (struct slice){all.data, len};
}

bool parse_integer(const char *text, int64_t *number, struct error *err)
{
    return slice_to_int64(slice_of(text), number) || refuse(err, "it takes a whole number");
}

bool parse_milliseconds(const char *text, int64_t *number, struct error *err)
{
    if (!slice_to_int64(slice_of(text), number) || *number < 1 || *number > INT32_MAX)
        return refuse(err, "it takes 1 to %d milliseconds", INT32_MAX);
    return true;
}

static bool read_within(struct slice text, int64_t min, int64_t max, int64_t *number,
                        struct error *err)
{
    if (!slice_to_int64(text, number) || *number < min || *number > max)
        return refuse(err, "it takes a number from %" PRId64 " to %" PRId64, min, max);
    return true;
}

bool parse_id(const char *text, int64_t *number, struct error *err)
{
    return read_within(slice_of(text), 0, INT32_MAX, number, err);
}

bool parse_partition_count(const char *text, int64_t *number, struct error *err)
{
    return read_within(slice_of(text), 1, INT32_MAX, number, err);
}

bool parse_replica_count(const char *text, int64_t *number, struct error *err)
{
    return read_within(slice_of(text), 1, INT16_MAX, number, err);
}

bool parse_dev_brokers(const char *text, int64_t *number, struct error *err)
{
    return read_within(slice_of(text), 1, 32, number, err);
}

bool parse_port(const char *text, int64_t *number, struct error *err)
{
    return read_within(slice_of(text), 0, UINT16_MAX, number, err);
}

bool parse_rate(const char *text, int64_t *number, struct error *err)
{
    return read_within(slice_of(text), 1, INT64_MAX, number, err);
}

/* Moves past `shape` if the text begins with it. Each run of '9' in it stands for as many digits,
 * whose value goes to the next of `fields`. */
static bool take_shape(const char **text, const char *shape, int *const *fields)
{
    size_t len = strlen(shape);

    for (size_t i = 0; i < len; i++)
        if (shape[i] == '9' ? !isdigit((uint8_t)(*text)[i]) : (*text)[i] != shape[i])
            return false;
    for (size_t i = 0; i < len; i++) {
        if (shape[i] != '9')
            continue;
        **fields = **fields * 10 + (*text)[i] - '0';
        fields += shape[i + 1] != '9';
    }
    *text += len;
    return true;
}

/* Takes the zone, if there is one, and gives its distance east of UTC. */
static int take_zone_minutes(const char **text)
{
    int hours = 0, minutes = 0;
    const char *rest = *text;

    if (*rest == 'Z')
        (*text)++;
    if (*rest != '+' && *rest != '-')
        return 0;
    int sign = *rest++ == '-' ? -1 : 1;
    if (take_shape(&rest, "99:99", (int *[]){&hours, &minutes}) && hours < 24 && minutes < 60)
        *text = rest;
    return sign * (hours * 60 + minutes);
}

bool parse_datetime(const char *text, int64_t *number, struct error *err)
{
    struct tm at = {0};
    int year = 0, month = 0, ms = 0;

    bool has_date = take_shape(&text, "9999-99-99", (int *[]){&year, &month, &at.tm_mday});
    if (take_shape(&text, "T99:99:99", (int *[]){&at.tm_hour, &at.tm_min, &at.tm_sec}))
        take_shape(&text, ".999", (int *[]){&ms});
    int zone_minutes = take_zone_minutes(&text);
    if (!has_date || *text != '\0')
        return refuse(err, "it takes a time such as 2025-03-01T09:30:00 or "
                           "2025-03-01T09:30:00.000+01:00");

    at.tm_year = year - 1900;
    at.tm_mon = month - 1;
    struct tm carried = at;
    *number = ((int64_t)timegm(&carried) - zone_minutes * 60) * 1000 + ms;
    if (carried.tm_mon != at.tm_mon || carried.tm_mday != at.tm_mday ||
        carried.tm_hour != at.tm_hour || carried.tm_min != at.tm_min)
        return refuse(err, "there is no such day or time");
    return *number >= 0 || refuse(err, "it takes a time from 1970 on");
}

bool server_list_next(struct slice *list, struct slice *host, int32_t *port)
{
    return config_split_address(take_until(list, ','), host, port) && host->len > 0 && *port > 0;
}

bool parse_servers(const char *text, int64_t *number, struct error *err)
{
    struct slice host;
    int32_t port;

    (void)number;
    for (struct slice list = slice_of(text); list.data != NULL;)
        if (!server_list_next(&list, &host, &port))
            return refuse(err, "it takes HOST:PORT, or several with commas between");
    return true;
}

static bool read_topic_choice(const char *text, struct arena *arena, struct topic_choice *out,
                              struct error *err)
{
    struct slice rest = slice_of(text);

    out->topic = take_until(&rest, ':');
    out->partitions = (struct int32_list){arena_array(arena, rest.len, sizeof(int32_t)), 0};
    while (rest.data != NULL) {
        int64_t index;
        if (!slice_to_int64(take_until(&rest, ','), &index) || index < 0 || index > INT32_MAX)
            return refuse(err, "partitions are numbers with commas between, as in orders:0,1");
        out->partitions.items[out->partitions.count++] = (int32_t)index;
    }
    return topic_name_check(out->topic, err);
}

bool parse_topic_choice(const char *text, int64_t *number, struct error *err)
{
    struct arena scratch = {0};
    bool ok = read_topic_choice(text, &scratch, &(struct topic_choice){0}, err);

    (void)number;
    arena_free(&scratch);
    return ok;
}

struct topic_choice topic_choice_of(const char *text, struct arena *arena)
{
    struct topic_choice choice;
    bool checked = read_topic_choice(text, arena, &choice, &(struct error){0});

    INVARIANT(checked);
    return choice;
}

bool parse_topic(const char *text, int64_t *number, struct error *err)
{
    (void)number;
    return topic_name_check(slice_of(text), err);
}

struct create_topics_config pair_of(const char *text)
{
    struct slice value = slice_of(text);
    struct slice key = take_until(&value, '=');

    return (struct create_topics_config){key, value};
}

bool parse_key(const char *text, int64_t *number, struct error *err)
{
    (void)number;
    return (text[0] != '\0' && strchr(text, '=') == NULL) ||
           refuse(err, "it takes a setting's name, with no value");
}

bool parse_pair(const char *text, int64_t *number, struct error *err)
{
    struct create_topics_config pair = pair_of(text);

    (void)number;
    if (pair.name.len == 0 || pair.value.data == NULL)
        return refuse(err, "it takes a setting and its value, as in retention.ms=60000");
    return strlen(text) <= INT16_MAX || refuse(err, "it takes at most %d bytes", INT16_MAX);
}

static bool read_reassignment(const char *text, struct arena *arena,
                              struct reassignment_partition *out, struct error *err)
{
    struct slice rest = slice_of(text);
    int64_t number;

    *out = (struct reassignment_partition){0};
    if (!read_within(take_until(&rest, ':'), 0, INT32_MAX, &number, err))
        return false;
    out->index = (int32_t)number;
    if (rest.data != NULL)
        out->replicas = ids_new(rest.len, arena);
    while (rest.data != NULL) {
        if (!read_within(take_until(&rest, ','), 0, INT32_MAX, &number, err) ||
            ids_have(out->replicas, (int32_t)number))
            return false;
        out->replicas.items[out->replicas.count++] = (int32_t)number;
    }
    return true;
}

bool parse_reassignment(const char *text, int64_t *number, struct error *err)
{
    struct arena scratch = {0};
    struct reassignment_partition asked;
    bool ok = read_reassignment(text, &scratch, &asked, err) && asked.replicas.count > 0;

    (void)number;
    arena_free(&scratch);
    return ok || refuse(err, "it takes a partition and brokers that all differ, as in 0:4,2,3");
}

struct reassignment_partition reassignment_of(const char *text, struct arena *arena)
{
    struct reassignment_partition asked;
    bool checked = read_reassignment(text, arena, &asked, &(struct error){0});

    INVARIANT(checked);
    return asked;
}

struct slice address_of(const struct metadata_broker *broker, struct arena *arena)
{
    bool is_ipv6 = broker->host.len > 0 && memchr(broker->host.data, ':', broker->host.len) != NULL;

    return arena_printf(arena, is_ipv6 ? "[%.*s]:%d" : "%.*s:%d", SLICE_ARGS(broker->host),
                        broker->port);
}
