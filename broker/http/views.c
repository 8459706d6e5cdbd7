#include "broker/http/views.h"

#include "common/zk/names.h"

#include <strings.h>

enum {
    TEXT_MAX_BYTES = 1000
};

json_t *view_text(struct slice bytes)
{
    struct arena arena = {0};
    const char *text = znode_printable(bytes, TEXT_MAX_BYTES, &arena);
    json_t *value = text != NULL ? json_string(text) : json_null();

    arena_free(&arena);
    return value;
}

json_t *view_number(int64_t number)
{
    return number >= 0 ? json_integer(number) : json_null();
}

bool view_matches(const struct query *query, struct slice text)
{
    size_t len = strlen(query->search);

    text.len = MIN(text.len, TEXT_MAX_BYTES);
    for (size_t at = 0; at + len <= text.len; at++)
        if (len == 0 || strncasecmp((const char *)text.data + at, query->search, len) == 0)
            return true;
    return false;
}

struct page page_start(size_t offset, size_t limit)
{
    return (struct page){.offset = offset, .limit = limit, .items = json_array()};
}

bool page_wants_next(struct page *page)
{
    size_t place = page->matched++;

    return place >= page->offset && place - page->offset < page->limit;
}

json_t *page_finish(const struct page *page)
{
    return json_pack("{sI sI sI so}", "matched", (json_int_t)page->matched, "offset",
                     (json_int_t)page->offset, "limit", (json_int_t)page->limit, "items",
                     page->items);
}
