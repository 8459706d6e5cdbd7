/* principal_rules.c - ssl.principal.mapping.rules on the first line, and a subject on each other.
 */
#include "common/auth/principal_rules.h"
#include "common/auth/principal.h"
#include "tests/fuzz/harness.h"

enum {
    SUBJECTS_MAX = 4
};

void fuzz_run(uint8_t mode, struct slice input, struct arena *arena)
{
    struct error err = {0};
    struct slice text = fuzz_take_until(&input, "\n");
    struct principal_rules *rules = principal_rules_parse(text, &err);

    (void)mode;
    if (!fuzz_verdict(rules != NULL, &err))
        return;
    for (int i = 0; i < SUBJECTS_MAX && input.len > 0; i++) {
        const char *subject = fuzz_text(fuzz_take_until(&input, "\n"), arena);
        char *name = principal_rules_apply(rules, subject, &err);

        if (fuzz_verdict(name != NULL, &err)) {
            INVARIANT(principal_name_is_valid(slice_of(name)));
            INVARIANT(!slice_is(text, "DEFAULT") || strcmp(name, subject) == 0);
        }
        free(name);
    }
    principal_rules_free(rules);
}

void fuzz_make_seeds(struct arena *arena)
{
    static const char *const rules[] = {
        "DEFAULT",
        "RULE:^CN=(.*?),OU=ServiceUsers.*$/$1/, RULE:^CN=(.*?),O=(.*?)$/$1@$2/L,DEFAULT",
        "RULE:^.*[Cc][Nn]=(?<name>[a-zA-Z0-9.]*).*$/${name}\\/\\$/U",
        "RULE:(a+)+\\/(b)?/$2$0/",
    };

    for (size_t i = 0; i < ARRAY_LEN(rules); i++)
        fuzz_add_seed(0, arena_printf(arena,
                                      "%s\nCN=ann,OU=ServiceUsers,O=Acme\nCN=\xc3\x89va,O=Acme\n"
                                      "aaaaaaaa/b",
                                      rules[i]));
}
