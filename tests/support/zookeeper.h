/* zookeeper.h - The ZooKeeper server of a test.
 *
 * Owns:   Debian's server. Starting a JVM costs more than most tests do, so Criterion's runner
 *         starts one for all, and each test gets a chroot in it. A test may ask for its own.
 * Thread: the test's.
 */
#pragma once

/* Call one of these, once. `chroot` is "" for none. */
void zookeeper_use_shared(void);
void zookeeper_use_own(const char *chroot);

const char *zookeeper_address(void); /* Host and port. */
int zookeeper_port(void);
const char *zookeeper_chroot(void);

/* For a server of the test's own. Wipe it only while it is down. */
void zookeeper_kill(void);
void zookeeper_wipe(void);
void zookeeper_restart(void);

/* While it is paused, the test must read no znode. */
void zookeeper_pause(void);
void zookeeper_resume(void);
