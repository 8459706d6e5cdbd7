/* secret.h - Comparing and discarding passwords and keys.
 *
 * Thread: any.
 */
#pragma once

#include "common/base/buffer.h"

/* Takes a time that does not depend on where, or whether, the two differ. */
bool secret_equal(struct slice a, struct slice b);

/* These overwrite before they free. `text` may be NULL. A buffer that grew has left copies behind,
 * so reserve its room before writing a secret to it. */
void secret_free_text(char *text);
void secret_free_buffer(struct buffer *buffer);
