/* text.c - Trimming, splitting and comparing the text of settings. */
#include "common/config/text.h"

#include <ctype.h>
#include <strings.h>

enum {
    EXCERPT_BYTES = 100
};

struct slice text_trim(struct slice text)
{
    while (text.len > 0 && isspace(text.data[0]))
        text = (struct slice){text.data + 1, text.len - 1};
    while (text.len > 0 && isspace(text.data[text.len - 1]))
        text.len--;
    return text;
}

bool text_is(struct slice text, const char *word)
{
    return text.len == strlen(word) &&
           (text.len == 0 || strncasecmp((const char *)text.data, word, text.len) == 0);
}

struct slice text_excerpt(struct slice text)
{
    return (struct slice){text.data, MIN(text.len, EXCERPT_BYTES)};
}

bool text_next_item(struct slice *list, struct slice *item)
{
    while (list->len > 0) {
        const uint8_t *comma = memchr(list->data, ',', list->len);
        size_t len = comma ? (size_t)(comma - list->data) : list->len;
        size_t used = comma ? len + 1 : len;

        *item = text_trim((struct slice){list->data, len});
        *list = (struct slice){list->data + used, list->len - used};
        if (item->len > 0)
            return true;
    }
    return false;
}

bool text_split_last(struct slice text, char separator, struct slice *before, struct slice *after)
{
    const uint8_t *at = text.len > 0 ? memrchr(text.data, separator, text.len) : NULL;

    if (at == NULL)
        return false;
    *before = (struct slice){text.data, (size_t)(at - text.data)};
    *after = (struct slice){at + 1, text.len - before->len - 1};
    return true;
}

char *text_keep(struct arena *arena, struct slice text)
{
    return memcpy(arena_alloc(arena, text.len + 1), text.data, text.len);
}

/* Levenshtein's distance, blind to case, over no more than an excerpt of `a`. */
static size_t count_edits(struct slice a, const char *b)
{
    size_t row[EXCERPT_BYTES + 1];

    a = text_excerpt(a);
    for (size_t i = 0; i <= a.len; i++)
        row[i] = i;
    for (; *b != '\0'; b++) {
        size_t diagonal = row[0]++;

        for (size_t i = 1; i <= a.len; i++) {
            size_t replaced = diagonal + (tolower(a.data[i - 1]) != tolower((uint8_t)*b));
            size_t inserted = MIN(row[i], row[i - 1]) + 1;

            diagonal = row[i];
            row[i] = MIN(replaced, inserted);
        }
    }
    return row[a.len];
}

void nearest_offer(struct nearest *nearest, const char *candidate)
{
    size_t edits = count_edits(nearest->wanted, candidate);

    if (nearest->name == NULL || edits < nearest->edits) {
        nearest->name = candidate;
        nearest->edits = edits;
    }
}
