/* jaas.c - The tokens are those of Java's StreamTokenizer, as Kafka sets it up. */
#include "common/auth/jaas.h"

#include "common/auth/secret.h"

#include <ctype.h>

#define MODULE_PLAIN "org.apache.kafka.common.security.plain.PlainLoginModule"
#define MODULE_SCRAM "org.apache.kafka.common.security.scram.ScramLoginModule"

struct reader {
    struct slice text;
    size_t at;
};

/* 0 past the end. */
static uint8_t peek(const struct reader *in, size_t ahead)
{
    return in->at + ahead < in->text.len ? in->text.data[in->at + ahead] : 0;
}

static bool ends_line(uint8_t c)
{
    return c == '\n' || c == '\r' || c == 0;
}

/* Passes spaces and comments. Even one slash starts a comment. False at the end. */
static bool seek_token(struct reader *in)
{
    while (in->at < in->text.len) {
        if (peek(in, 0) <= ' ') {
            in->at++;
        } else if (peek(in, 0) != '/') {
            return true;
        } else if (peek(in, 1) == '*') {
            const uint8_t *end =
                memmem(in->text.data + in->at + 2, in->text.len - in->at - 2, "*/", 2);
            in->at = end ? (size_t)(end + 2 - in->text.data) : in->text.len;
        } else {
            while (!ends_line(peek(in, 0)))
                in->at++;
        }
    }
    return false;
}

static bool expected(const struct reader *in, const char *what, struct error *err)
{
    return fail(err, ERR_INVALID_CONFIG, "the JAAS text needs %s at character %zu", what,
                in->at + 1);
}

static bool take_symbol(struct reader *in, uint8_t symbol)
{
    if (!seek_token(in) || peek(in, 0) != symbol)
        return false;
    in->at++;
    return true;
}

static bool starts_word(uint8_t c)
{
    return isalpha(c) || c == '_' || c == '$' || c >= 0x80;
}

static bool continues_word(uint8_t c)
{
    return starts_word(c) || isdigit(c) || c == '.' || c == '-';
}

/* Reads what follows a backslash. The result is a character up to U+00FF only if `*is_octal`. */
static uint8_t take_escape(struct reader *in, bool *is_octal)
{
    static const char letters[] = "abfnrtv", meanings[] = "\a\b\f\n\r\t\v";
    uint8_t first = peek(in, 0);
    unsigned code = 0;

    *is_octal = first >= '0' && first <= '7';
    if (!*is_octal) {
        const char *letter = first != 0 ? strchr(letters, first) : NULL;
        in->at++;
        return letter ? (uint8_t)meanings[letter - letters] : first;
    }
    for (int left = first <= '3' ? 3 : 2; left > 0 && peek(in, 0) >= '0' && peek(in, 0) <= '7';
         left--)
        code = code * 8 + (unsigned)(in->text.data[in->at++] - '0');
    return (uint8_t)code;
}

static char *take_quoted(struct reader *in, struct error *err)
{
    struct reader opening = *in;
    uint8_t quote = in->text.data[in->at++];
    struct buffer value = {0};
    char *result = NULL;

    buffer_reserve(&value, in->text.len);
    while (peek(in, 0) != quote && !ends_line(peek(in, 0))) {
        uint8_t c = in->text.data[in->at++];
        bool is_octal = false;

        if (c == '\\')
            c = take_escape(in, &is_octal);
        if (is_octal && c >= 0x80)
            buffer_append(&value, (uint8_t[]){0xc0 | c >> 6, 0x80 | (c & 0x3f)}, 2);
        else
            buffer_append(&value, &c, 1);
    }
    if (peek(in, 0) != quote) {
        (void)expected(&opening, "a closing quote for the one", err);
    } else if (memchr(value.data, 0, value.len) != NULL) {
        (void)expected(&opening, "a value without NUL", err);
    } else {
        in->at++;
        result = slice_dup(buffer_slice(&value));
    }
    secret_free_buffer(&value);
    return result;
}

/* A word or a quoted string. */
static bool take_text(struct reader *in, const char *what, char **out, struct error *err)
{
    seek_token(in);
    size_t start = in->at;

    if (peek(in, 0) == '"' || peek(in, 0) == '\'') {
        *out = take_quoted(in, err);
        return *out != NULL;
    }
    if (!starts_word(peek(in, 0)))
        return expected(in, what, err);
    while (continues_word(peek(in, 0)))
        in->at++;
    *out = slice_dup((struct slice){in->text.data + start, in->at - start});
    return true;
}

static bool take_flag(struct reader *in, struct error *err)
{
    static const char *const flags[] = {"required", "requisite", "sufficient", "optional"};
    static const char what[] = "the word 'required' after the login module";
    bool known = false;
    char *flag;

    seek_token(in);
    struct reader start = *in;
    if (!take_text(in, what, &flag, err))
        return false;
    for (size_t i = 0; i < ARRAY_LEN(flags); i++)
        known |= strcasecmp(flag, flags[i]) == 0;
    secret_free_text(flag);
    return known || expected(&start, what, err);
}

static bool take_option(struct reader *in, struct jaas *jaas, struct error *err)
{
    VEC_PUSH(jaas->options, (struct jaas_option){0});
    struct jaas_option *option = &jaas->options.items[jaas->options.count - 1];

    return take_text(in, "an option or the closing ';'", &option->name, err) &&
           (take_symbol(in, '=') || expected(in, "'='", err)) &&
           take_text(in, "a value in double quotes", &option->value, err);
}

static struct jaas *take_entry(struct reader *in, struct error *err)
{
    struct jaas *jaas = xcalloc(1, sizeof *jaas);
    bool ok = take_text(in, "a login module", &jaas->module, err) && take_flag(in, err);

    while (ok && !take_symbol(in, ';'))
        ok = take_option(in, jaas, err);
    if (ok)
        return jaas;
    jaas_free(jaas);
    return NULL;
}

struct jaas *jaas_parse(struct slice text, struct error *err)
{
    struct reader in = {.text = text};
    struct jaas *jaas = take_entry(&in, err);

    if (jaas == NULL || !seek_token(&in))
        return jaas;
    (void)expected(&in, "to end, having named its one login module,", err);
    jaas_free(jaas);
    return NULL;
}

/* If it is the section called `wanted`, its entry goes to `found`. */
static bool take_section(struct reader *in, const char *wanted, struct jaas **found,
                         struct error *err)
{
    char *name;

    if (!take_text(in, "the name of a section", &name, err))
        return false;
    bool is_wanted = strcmp(name, wanted) == 0;
    secret_free_text(name);
    if (!take_symbol(in, '{'))
        return expected(in, "'{'", err);

    while (!take_symbol(in, '}')) {
        if (is_wanted && *found != NULL)
            return expected(in, "'}', having named the section's one login module,", err);
        struct jaas *entry = take_entry(in, err);
        if (entry == NULL)
            return false;
        if (is_wanted)
            *found = entry;
        else
            jaas_free(entry);
    }
    return take_symbol(in, ';') || expected(in, "';'", err);
}

struct jaas *jaas_parse_section(struct slice text, const char *section, struct error *err)
{
    struct reader in = {.text = text};
    struct jaas *found = NULL;

    while (seek_token(&in)) {
        if (!take_section(&in, section, &found, err)) {
            jaas_free(found);
            return NULL;
        }
    }
    if (found == NULL)
        error_set(err, ERR_INVALID_CONFIG, "the JAAS text has no %s section with a login module",
                  section);
    return found;
}

const char *jaas_option(const struct jaas *jaas, const char *name)
{
    const char *value = NULL;

    EACH(option, jaas->options)
        if (strcmp(option->name, name) == 0)
            value = option->value;
    return value;
}

bool jaas_check_module(const struct jaas *jaas, enum sasl_mechanism mechanism, struct error *err)
{
    if (strcmp(jaas->module, MODULE_PLAIN) == 0 || strcmp(jaas->module, MODULE_SCRAM) == 0)
        return true;
    return fail(err, ERR_INVALID_CONFIG, "the login module is not supported; for %s use %s",
                sasl_mechanism_name(mechanism),
                mechanism == SASL_PLAIN ? MODULE_PLAIN : MODULE_SCRAM);
}

void jaas_free(struct jaas *jaas)
{
    if (jaas == NULL)
        return;
    EACH(option, jaas->options) {
        secret_free_text(option->name);
        secret_free_text(option->value);
    }
    VEC_FREE(jaas->options);
    secret_free_text(jaas->module);
    free(jaas);
}
