/* parsers_test.c - JAAS entries, principals, and the rules that map certificates to users. */
#include "common/auth/principal.h"
#include "common/auth/principal_rules.h"
#include "common/auth/sasl_client.h"

#include <criterion/criterion.h>

#define ENTRY                                                                    \
    "org.apache.kafka.common.security.plain.PlainLoginModule REQUIRED /* ; */\n" \
    " username=old username = ann-1.x // ;\n password='a\"b\\\\\\n\\101\\351;' \"user_a@b\"=\"\";"
#define RULES                                                                          \
    "RULE:^CN=(.*?),OU=ServiceUsers.*$/$1/L, RULE:^CN=(.*?),OU=(.*?),O=.*$/$1@$2/U,\n" \
    "RULE:^UID=(?<id>\\d{1,3})$/${id}\\/$4$10/,,DEFAULT"

static struct error err;

Test(jaas, reads_words_quotes_escapes_and_comments)
{
    struct jaas *jaas = jaas_parse(slice_of(ENTRY), &err);

    cr_assert_not_null(jaas, "%s", err.message);
    cr_assert_str_eq(jaas_option(jaas, "username"), "ann-1.x");
    cr_assert_str_eq(jaas_option(jaas, "password"), "a\"b\\\nAé;");
    cr_assert_str_eq(jaas_option(jaas, "user_a@b"), "");
    cr_assert_null(jaas_option(jaas, "user"));

    struct sasl_login *login = sasl_login_from_jaas(SASL_PLAIN, jaas, &err);
    cr_assert_not_null(login);
    sasl_login_free(login);
    jaas_free(jaas);
}

Test(jaas, a_mistake_is_placed_but_not_quoted)
{
    const char *bad[] = {"",
                         "hunter",
                         "M hunter;",
                         "M required p=\"hunter\"",
                         "M required p=\"hunter;",
                         "M required p=a hunter;",
                         "M required p=1hunter;",
                         "M required p=\"hunter\\0\";",
                         "M required p=\"hunter\\",
                         "M required; hunter required;"};

    for (size_t i = 0; i < ARRAY_LEN(bad); i++) {
        cr_assert_null(jaas_parse(slice_of(bad[i]), &err), "%s", bad[i]);
        cr_assert_not_null(strstr(err.message, "at character"));
        cr_assert_null(strstr(err.message, "hunter"));
    }
}

Test(jaas, a_file_has_sections_and_a_foreign_module_cannot_log_in)
{
    struct slice file = slice_of("A { M required; N optional; };\n"
                                 "Client { com.example.Ldap required username=a password=b; };");
    struct jaas *jaas = jaas_parse_section(file, "Client", &err);

    cr_assert_str_eq(jaas_option(jaas, "password"), "b");
    cr_assert_null(sasl_login_from_jaas(SASL_SCRAM_SHA_256, jaas, &err));
    cr_assert_not_null(strstr(err.message, "ScramLoginModule"));
    cr_assert_null(jaas_parse_section(file, "A", &err));
    cr_assert_null(jaas_parse_section(file, "B", &err));
    jaas_free(jaas);
}

Test(principal, splits_at_the_first_colon)
{
    cr_assert(slice_is(principal_name(slice_of("User:a:b")), "a:b"));
    cr_assert(principal_check(slice_of("User:CN=a"), &err));
    cr_assert_not(principal_check(slice_of("alice"), &err));
    cr_assert_not(principal_check((struct slice){(const uint8_t *)"User:a\0b", 8}, &err));
}

/* `expected` is NULL for a refusal. */
static void assert_maps(const char *text, const char *subject, const char *expected)
{
    struct principal_rules *rules = principal_rules_parse(slice_of(text), &err);

    cr_assert_not_null(rules, "%s", err.message);
    char *name = principal_rules_apply(rules, subject, &err);
    cr_assert_str_eq(name ? name : "(none)", expected ? expected : "(none)", "%s gives %s", subject,
                     name ? name : err.message);
    free(name);
    principal_rules_free(rules);
}

Test(principal, the_first_rule_that_matches_it_all_applies)
{
    assert_maps(NULL, "CN=a,O=b", "CN=a,O=b");
    assert_maps(RULES, "CN=DÜke,OU=ServiceUsers,O=Org", "düke");
    assert_maps(RULES, "CN=duke,OU=sme,O=Org", "DUKE@SME");
    assert_maps(RULES, "UID=42", "42/$4420");
    assert_maps(RULES, "UID=4242", "UID=4242");
    assert_maps("RULE:CN=a/x/", "CN=admin", NULL);
    assert_maps("RULE:CN=(a)|CN=(b)/$1$2/", "CN=b", "b");
    assert_maps("RULE:(.*)/<$1>/", "é", "<é><>");
    assert_maps("RULE:^CN=(.*)$/$1/,DEFAULT", "CN=", NULL);
    assert_maps("DEFAULT", "CN=a\n", NULL);
}

Test(principal, a_runaway_pattern_refuses_rather_than_falls_through)
{
    assert_maps("RULE:^(a+)+$/x/,DEFAULT", "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa!", NULL);
    cr_assert_not_null(strstr(err.message, "limit"));
}

Test(principal, bad_rules_are_refused)
{
    const char *bad[] = {
        "default",   "DEFAULT/L",    "RULE:a/b",   "RULE:a/b/LU",         "RULE:(/b/",
        "RULE:a/$/", "RULE:a/${x}/", "RULE:a/${/", "RULE:[a-z&&[^b]]/b/", "RULE:a\\"};

    for (size_t i = 0; i < ARRAY_LEN(bad); i++) {
        cr_assert_null(principal_rules_parse(slice_of(bad[i]), &err), "%s", bad[i]);
        cr_assert_not_null(strstr(err.message, "rule 1"));
    }
}

/* Exactly as long as it says, so that the sanitizer sees a read past the end. */
static struct slice mutant(const char *text, unsigned *seed)
{
    size_t len = rand_r(seed) % 2 ? strlen(text) : 1 + rand_r(seed) % strlen(text);
    uint8_t *copy = xmemdup(text, len);

    for (int left = rand_r(seed) % 4; left > 0; left--)
        copy[rand_r(seed) % len] = rand_r(seed) % 4 ? text[rand_r(seed) % len] : rand_r(seed);
    return (struct slice){copy, len};
}

Test(parsers, damaged_text_is_read_or_refused_with_a_reason)
{
    for (unsigned round = 0; round < 5000; round++) {
        unsigned seed = round;
        struct slice entry = mutant(ENTRY, &seed), text = mutant(RULES, &seed);
        struct error jaas_err = {0}, rules_err = {0};
        struct jaas *jaas = jaas_parse(entry, &jaas_err);
        struct principal_rules *rules = principal_rules_parse(text, &rules_err);
        char *name = rules ? principal_rules_apply(rules, "CN=é,OU=b,O=c", &rules_err) : NULL;

        if ((jaas == NULL) != (jaas_err.code != 0) || (name == NULL) != (rules_err.code != 0))
            cr_assert_fail("round %u", round);
        free(name);
        principal_rules_free(rules);
        jaas_free(jaas);
        free((void *)entry.data);
        free((void *)text.data);
    }
}
