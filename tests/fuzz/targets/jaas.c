/* jaas.c - JAAS entries and files. What is accepted reads back the same from a quoted spelling. */
#include "common/auth/jaas.h"
#include "common/auth/sasl_client.h"
#include "common/base/buffer.h"
#include "tests/fuzz/harness.h"

#define SECRET "hunter2"

enum {
    MODE_ENTRY,
    MODE_FILE,
    MODES,
};

static void append_quoted(struct buffer *out, const char *text)
{
    buffer_printf(out, " \"");
    for (; *text != '\0'; text++) {
        if (strchr("\"\\\r\n", *text) != NULL)
            buffer_printf(out, "\\%03o", *text);
        else
            buffer_append(out, text, 1);
    }
    buffer_printf(out, "\" ");
}

static void check_reads_back(const struct jaas *jaas)
{
    struct buffer text = {0};
    struct error err;

    append_quoted(&text, jaas->module);
    buffer_printf(&text, "required");
    EACH(option, jaas->options) {
        append_quoted(&text, option->name);
        buffer_printf(&text, "=");
        append_quoted(&text, option->value);
    }
    buffer_printf(&text, ";");

    struct jaas *again = jaas_parse(buffer_slice(&text), &err);
    REQUIRE_OK(again != NULL, &err);
    INVARIANT(strcmp(again->module, jaas->module) == 0 &&
              again->options.count == jaas->options.count);
    for (size_t i = 0; i < jaas->options.count; i++)
        INVARIANT(strcmp(again->options.items[i].name, jaas->options.items[i].name) == 0 &&
                  strcmp(again->options.items[i].value, jaas->options.items[i].value) == 0);
    jaas_free(again);
    buffer_free(&text);
}

static bool verdict(bool accepted, struct error *err)
{
    INVARIANT(accepted || strstr(err->message, SECRET) == NULL);
    return fuzz_verdict(accepted, err);
}

void fuzz_run(uint8_t mode, struct slice input, struct arena *arena)
{
    struct error err = {0};
    struct jaas *jaas = mode % MODES == MODE_ENTRY ? jaas_parse(input, &err)
                                                   : jaas_parse_section(input, "Client", &err);

    (void)arena;
    if (!verdict(jaas != NULL, &err))
        return;
    check_reads_back(jaas);
    verdict(jaas_check_module(jaas, SASL_PLAIN, &err), &err);

    struct sasl_login *login = sasl_login_from_jaas(SASL_SCRAM_SHA_256, jaas, &err);
    if (verdict(login != NULL, &err))
        INVARIANT(jaas_option(jaas, "username") != NULL && jaas_option(jaas, "password") != NULL);
    sasl_login_free(login);
    jaas_free(jaas);
}

void fuzz_make_seeds(struct arena *arena)
{
    static const char *const entries[] = {
        "org.apache.kafka.common.security.scram.ScramLoginModule required username=ann "
        "password=\"" SECRET "\";",
        "org.apache.kafka.common.security.plain.PlainLoginModule Sufficient /* a */ // b\n"
        "user_ann='" SECRET "' \"user_b c\"=\"\\\"\\n\\101\xc3\xa9\";",
    };

    for (size_t i = 0; i < ARRAY_LEN(entries); i++) {
        fuzz_add_seed(MODE_ENTRY, slice_of(entries[i]));
        fuzz_add_seed(MODE_FILE, arena_printf(arena, "Server { m optional; };\nClient {\n%s\n};\n",
                                              entries[i]));
    }
}
