/* docs_test.c - Holds docs/cli.md and docs/recovery.md to the table. A failure prints the help. */
#include "broker/cli/help.h"
#include "common/base/buffer.h"

#include <criterion/criterion.h>

static struct buffer text;
static const char *pages;

static void read_pages(void)
{
    const char *paths[] = {ROOKERY_SOURCE_DIR "/docs/cli.md",
                           ROOKERY_SOURCE_DIR "/docs/recovery.md"};

    for (size_t i = 0; i < ARRAY_LEN(paths); i++) {
        FILE *file = fopen(paths[i], "re");
        char *page = NULL;

        cr_assert_not_null(file, "%s", paths[i]);
        cr_assert_gt(getdelim(&page, &(size_t){0}, '\0', file), 0);
        buffer_append(&text, page, strlen(page));
        free(page);
        fclose(file);
    }
    buffer_append(&text, "", 1);
    pages = (const char *)text.data;
}

TestSuite(docs, .init = read_pages);

Test(docs, every_command_has_a_section_with_its_help)
{
    EACH_COMMAND(command) {
        char *section;
        size_t len;
        FILE *out = open_memstream(&section, &len);

        fprintf(out, "## %s\n\n```\n", command_title(command).text);
        help_print_command(out, command);
        fputs("```\n", out);
        fclose(out);
        bool found = strstr(pages, section) != NULL;
        if (!found)
            fputs(section, stderr);
        free(section);
        cr_assert(found, "the docs lack the section above");
    }
}

Test(docs, no_other_command_is_described)
{
    size_t count = 0, commands = 0;

    for (const char *at = pages; (at = strstr(at, "Usage: rookery")) != NULL; at++)
        count++;
    EACH_COMMAND(command)
        commands++;
    cr_assert_eq(count, commands);
}
