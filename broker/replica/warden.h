/* warden.h - Acts when a log directory fails, fills up or has room again, or a log proves damaged.
 *
 * Owns:   the notifier, and a timer for each directory that looks at its free space.
 * Thread: any. Starting, stopping and freeing block.
 */
#pragma once

struct replicas;
struct warden;

struct warden *warden_new(struct replicas *replicas);
void warden_free(struct warden *warden);

/* Once the logs are loaded and the janitor runs. Alerts count only between these two. */
void warden_start(struct warden *warden);
void warden_stop(struct warden *warden);

/* Something has changed that the controller should know of. It may be called under any lock. */
void warden_alert(struct warden *warden);
