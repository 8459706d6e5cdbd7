/* views.h - A picture as the documents of the JSON API, which docs/status-page.md describes.
 *
 * Thread: the HTTP thread.
 */
#pragma once

#include "broker/http/picture.h"
#include "broker/http/query.h"

#include <jansson.h>

/* Gives NULL if what the query names is not there. */
typedef json_t *view(const struct picture *picture, const struct query *query);

view view_cluster;
view view_partitions;
view view_groups;
view view_group;

/* What the views share ------------------------------------------------------------------------ */

#define PUT json_object_set_new

/* Any bytes, as printable text. The null slice is null. */
json_t *view_text(struct slice bytes);

/* A negative number is unknown, and so null. */
json_t *view_number(int64_t number);

/* Whether the search is part of the text, in either case. */
bool view_matches(const struct query *query, struct slice text);

/* One page of a list. Offer each row that matches, and append those that are wanted to `items`. */
struct page {
    size_t offset, limit, matched;
    json_t *items;
};

struct page page_start(size_t offset, size_t limit);
bool page_wants_next(struct page *page);
json_t *page_finish(const struct page *page);
