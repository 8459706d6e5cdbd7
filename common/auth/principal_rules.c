#include "common/auth/principal_rules.h"

#include "common/auth/principal.h"
#include "common/base/buffer.h"

#include <ctype.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#define invalid(err, ...) fail(err, ERR_INVALID_CONFIG, __VA_ARGS__)

enum {
    SUBJECT_MAX_BYTES = 4096,
    MATCH_STEPS_MAX = 200000,
    MATCH_HEAP_MAX_KIB = 4096,
    LITERAL = -1,
};

/* A piece of a replacement. */
struct piece {
    int group; /* Or LITERAL. */
    uint8_t literal;
};

struct rule {
    pcre2_code *pattern; /* NULL for DEFAULT. */
    VEC(struct piece) replacement;
    uint8_t letter_case; /* 'L', 'U' or 0. */
};

struct principal_rules {
    VEC(struct rule) list;
    pcre2_match_context *limits;
    pcre2_code *everything; /* Through which PCRE2 changes case beyond ASCII. */
};

static bool skip(struct slice *text, const char *word)
{
    struct slice rest = *text, start;

    if (!slice_take(&rest, strlen(word), &start) || !slice_is(start, word))
        return false;
    *text = rest;
    return true;
}

static uint8_t take_byte(struct slice *text)
{
    text->len--;
    return *text->data++;
}

static void skip_spaces(struct slice *text)
{
    while (text->len > 0 && isspace(text->data[0]))
        take_byte(text);
}

/* Up to a slash that no backslash escapes, and past it. */
static bool take_part(struct slice *text, struct slice *part)
{
    size_t len = 0;

    while (len < text->len && text->data[len] != '/')
        len += text->data[len] == '\\' ? 2 : 1;
    return slice_take(text, len, part) && skip(text, "/");
}

/* Java reads [a[b]] and [a&&b] as operations on sets. PCRE2 would quietly match something else. */
static bool combines_classes(struct slice pattern)
{
    bool in_class = false;

    while (pattern.len > 0) {
        if (in_class && (skip(&pattern, "[") || skip(&pattern, "&&")))
            return true;
        uint8_t c = take_byte(&pattern);
        if (c == '\\' && pattern.len > 0)
            take_byte(&pattern);
        else if (c == '[' || c == ']')
            in_class = c == '[';
    }
    return false;
}

static bool compile(struct slice pattern, pcre2_code **out, struct error *err)
{
    PCRE2_UCHAR reason[128];
    PCRE2_SIZE position;
    int code;

    if (combines_classes(pattern))
        return invalid(err, "its pattern has [ or && inside a class; write one plain class");
    *out = pcre2_compile(pattern.data, pattern.len, PCRE2_UTF | PCRE2_NEVER_BACKSLASH_C, &code,
                         &position, NULL);
    if (*out != NULL)
        return true;
    pcre2_get_error_message(code, reason, sizeof reason);
    return invalid(err, "its pattern is wrong at character %zu: %s", position, (char *)reason);
}

/* Reads what follows a $. As in Kafka, a number takes as many digits as still name a group, and
 * one that names none stands for itself. */
static bool take_group(const pcre2_code *pattern, struct slice *text, int *group, struct error *err)
{
    uint32_t groups;

    if (skip(text, "{")) {
        const uint8_t *end = memchr(text->data, '}', text->len);
        struct slice name = SLICE_EMPTY;

        if (end != NULL && slice_take(text, (size_t)(end - text->data), &name))
            take_byte(text);
        char *terminated = slice_dup(name);
        *group = pcre2_substring_number_from_name(pattern, (PCRE2_SPTR)terminated);
        free(terminated);
        return *group >= 0 || invalid(err, "its replacement names a group that the pattern lacks");
    }
    if (text->len == 0 || !isdigit(text->data[0]))
        return invalid(err, "its replacement has a $ without a group; write \\$ for the sign");

    pcre2_pattern_info(pattern, PCRE2_INFO_CAPTURECOUNT, &groups);
    *group = LITERAL;
    while (text->len > 0 && isdigit(text->data[0])) {
        int longer = MAX(*group, 0) * 10 + (text->data[0] - '0');
        if (longer > (int)groups)
            break;
        *group = longer;
        take_byte(text);
    }
    return true;
}

static bool read_replacement(struct rule *rule, struct slice text, struct error *err)
{
    while (text.len > 0) {
        struct piece piece = {LITERAL, take_byte(&text)};

        if (piece.literal == '\\' && text.len > 0)
            piece.literal = take_byte(&text);
        else if (piece.literal == '$' && !take_group(rule->pattern, &text, &piece.group, err))
            return false;
        VEC_PUSH(rule->replacement, piece);
    }
    return true;
}

static bool take_rule(struct slice *text, struct rule *rule, struct error *err)
{
    struct slice pattern, replacement;

    if (!skip(text, "DEFAULT")) {
        if (!skip(text, "RULE:") || !take_part(text, &pattern) || !take_part(text, &replacement))
            return invalid(err, "write DEFAULT or RULE:pattern/replacement/");
        if (!compile(pattern, &rule->pattern, err) || !read_replacement(rule, replacement, err))
            return false;
        rule->letter_case = skip(text, "L") ? 'L' : skip(text, "U") ? 'U' : 0;
    }
    skip_spaces(text);
    return text->len == 0 || skip(text, ",") ||
           invalid(err, "only L or U may follow its last slash, and then a comma");
}

struct principal_rules *principal_rules_parse(struct slice text, struct error *err)
{
    struct principal_rules *rules = xcalloc(1, sizeof *rules);

    rules->limits = pcre2_match_context_create(NULL);
    INVARIANT(rules->limits != NULL && compile(slice_of("(?s).*"), &rules->everything, err));
    pcre2_set_match_limit(rules->limits, MATCH_STEPS_MAX);
    pcre2_set_heap_limit(rules->limits, MATCH_HEAP_MAX_KIB);

    if (text.data == NULL)
        text = slice_of("DEFAULT");
    for (skip_spaces(&text); text.len > 0; skip_spaces(&text)) {
        if (skip(&text, ","))
            continue;
        VEC_PUSH(rules->list, (struct rule){0});
        if (!take_rule(&text, &rules->list.items[rules->list.count - 1], err)) {
            error_prefix(err, "rule %zu", rules->list.count);
            principal_rules_free(rules);
            return NULL;
        }
    }
    return rules;
}

static void append_replacement(const struct rule *rule, struct slice subject,
                               const PCRE2_SIZE *bounds, struct buffer *out)
{
    EACH(piece, rule->replacement) {
        if (piece->group == LITERAL) {
            buffer_append(out, &piece->literal, 1);
            continue;
        }
        const PCRE2_SIZE *group = bounds + 2 * (size_t)piece->group;
        if (group[0] < group[1])
            buffer_append(out, subject.data + group[0], group[1] - group[0]);
    }
}

/* Java's replaceAll. It looks for matches afresh, so a lazy pattern may find several, and "(.*)"
 * finds an empty second one. Returns PCRE2's code, which is negative for a failure. */
static int replace_all(const struct principal_rules *rules, const struct rule *rule,
                       struct slice subject, pcre2_match_data *match, struct buffer *out)
{
    const PCRE2_SIZE *bounds = pcre2_get_ovector_pointer(match);
    size_t copied = 0;

    for (size_t from = 0; from <= subject.len;) {
        int code =
            pcre2_match(rule->pattern, subject.data, subject.len, from, 0, match, rules->limits);
        if (code == PCRE2_ERROR_NOMATCH)
            break;
        if (code < 0)
            return code;
        buffer_append(out, subject.data + copied, bounds[0] - copied);
        append_replacement(rule, subject, bounds, out);
        copied = bounds[1];
        from = bounds[1] + (bounds[0] == bounds[1]);
        while (from < subject.len && (subject.data[from] & 0xc0) == 0x80)
            from++;
    }
    buffer_append(out, subject.data + copied, subject.len - copied);
    return 0;
}

static int change_case(const struct principal_rules *rules, uint8_t letter, struct buffer *name)
{
    const uint8_t replacement[] = {'\\', letter, '$', '0'};
    struct slice text = buffer_slice(name);
    struct buffer changed = {0};
    PCRE2_SIZE len = 2 * text.len + 1; /* A character grows by at most half. */

    buffer_reserve(&changed, len);
    int code =
        pcre2_substitute(rules->everything, text.data, text.len, 0, PCRE2_SUBSTITUTE_EXTENDED, NULL,
                         NULL, replacement, sizeof replacement, changed.data, &len);
    changed.len = code < 0 ? 0 : len;
    buffer_free(name);
    *name = changed;
    return code;
}

static int apply(const struct principal_rules *rules, const struct rule *rule, struct slice subject,
                 struct buffer *name)
{
    if (rule->pattern == NULL) {
        buffer_append(name, subject.data, subject.len);
        return 0;
    }
    pcre2_match_data *match = pcre2_match_data_create_from_pattern(rule->pattern, NULL);
    INVARIANT(match != NULL);
    int code = pcre2_match(rule->pattern, subject.data, subject.len, 0,
                           PCRE2_ANCHORED | PCRE2_ENDANCHORED, match, rules->limits);
    if (code >= 0)
        code = replace_all(rules, rule, subject, match, name);
    if (code >= 0 && rule->letter_case != 0)
        code = change_case(rules, rule->letter_case, name);
    pcre2_match_data_free(match);
    return code;
}

char *principal_rules_apply(const struct principal_rules *rules, const char *subject,
                            struct error *err)
{
    struct slice text = slice_of(subject);
    int code = PCRE2_ERROR_NOMATCH;
    struct buffer name = {0};
    PCRE2_UCHAR reason[128];

    if (text.len > SUBJECT_MAX_BYTES || !principal_name_is_valid(text)) {
        error_set(err, ERR_SASL_AUTHENTICATION_FAILED,
                  "the certificate's subject is empty, over %d bytes or has a control character",
                  SUBJECT_MAX_BYTES);
        return NULL;
    }
    /* A rule that cannot be decided ends the search: a later one might grant another name. */
    for (size_t i = 0; i < rules->list.count && code == PCRE2_ERROR_NOMATCH; i++)
        code = apply(rules, &rules->list.items[i], text, &name);

    bool ok = code >= 0 && principal_name_is_valid(buffer_slice(&name));
    char *result = ok ? slice_dup(buffer_slice(&name)) : NULL;
    buffer_free(&name);
    if (ok)
        return result;
    pcre2_get_error_message(code, reason, sizeof reason);
    error_set(err, ERR_SASL_AUTHENTICATION_FAILED,
              "ssl.principal.mapping.rules makes no name of '%.300s': %s", subject,
              code >= 0                     ? "the result is empty or has a control character"
              : code == PCRE2_ERROR_NOMATCH ? "no rule applies; add one, or DEFAULT"
                                            : (char *)reason);
    return NULL;
}

void principal_rules_free(struct principal_rules *rules)
{
    if (rules == NULL)
        return;
    EACH(rule, rules->list) {
        pcre2_code_free(rule->pattern);
        VEC_FREE(rule->replacement);
    }
    VEC_FREE(rules->list);
    pcre2_match_context_free(rules->limits);
    pcre2_code_free(rules->everything);
    free(rules);
}
