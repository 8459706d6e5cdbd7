/* principal_rules.h - ssl.principal.mapping.rules: from a certificate's subject to a user's name.
 *
 * Rules are separated by commas, and the first that applies wins. DEFAULT keeps the subject.
 * RULE:pattern/replacement/ applies if the pattern matches all of it, and may end in L or U to
 * change the case. Patterns go to PCRE2, which reads Java's but for class intersections, which are
 * refused, and Java's own names for classes, such as \p{Alpha}.
 *
 * Thread: any; the rules do not change.
 */
#pragma once

#include "common/base/error.h"
#include "common/base/slice.h"

/* The null slice means DEFAULT. Fails with ERR_INVALID_CONFIG. */
struct principal_rules *principal_rules_parse(struct slice text, struct error *err);

/* The user's name, on the heap, for a subject from tls_peer_subject. If no rule applies, or the
 * name fails principal_name_is_valid, it fails with ERR_SASL_AUTHENTICATION_FAILED: close the
 * connection. The work is bounded, whatever the pattern. */
char *principal_rules_apply(const struct principal_rules *rules, const char *subject,
                            struct error *err);

/* Takes NULL. */
void principal_rules_free(struct principal_rules *rules);
