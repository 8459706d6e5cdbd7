/* docs_test.c - Holds docs/cli.md to the table. A failure prints the help to paste. */
#include "broker/cli/help.h"

#include <criterion/criterion.h>

static char *page;

static void read_page(void)
{
    FILE *file = fopen(ROOKERY_SOURCE_DIR "/docs/cli.md", "re");

    cr_assert_not_null(file);
    cr_assert_gt(getdelim(&page, &(size_t){0}, '\0', file), 0);
    fclose(file);
}

TestSuite(docs, .init = read_page);

Test(docs, every_command_has_a_section_with_its_help)
{
    EACH(command, commands) {
        char *section;
        size_t len;
        FILE *out = open_memstream(&section, &len);

        fprintf(out, "## %s\n\n```\n", command_title(command).text);
        help_print_command(out, command);
        fputs("```\n", out);
        fclose(out);
        bool found = strstr(page, section) != NULL;
        if (!found)
            fputs(section, stderr);
        free(section);
        cr_assert(found, "docs/cli.md lacks the section above");
    }
}

Test(docs, no_other_command_is_described)
{
    size_t count = 0;

    for (const char *at = page; (at = strstr(at, "Usage: rookery")) != NULL; at++)
        count++;
    cr_assert_eq(count, commands.count);
}
