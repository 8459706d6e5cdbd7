/* What a damaged replica makes of the controller's orders. */
#include "broker/log/disk.h"
#include "broker/log/log_dir.h"
#include "broker/replica/partition_private.h"

#include <criterion/criterion.h>

/* The log is compacted and starts at 0, so that is where a proof begins. */
static int64_t proven_after_an_order_to_follow(int32_t leader)
{
    char root[] = "/tmp/rookery-mend-XXXXXX";
    struct error err;
    struct partition p = {.topic = slice_of("orders"),
                          .replica = {.self = 1, .role = ROLE_FOLLOWER, .leader = 2},
                          .config.cleanup_policy = CLEANUP_COMPACT,
                          .damaged = true,
                          .mending = true,
                          .proven_offset = 500};
    struct log_dir *dir = log_dir_open(mkdtemp(root), &err);

    cr_assert_not_null(dir, "%s", err.message);
    p.log = log_dir_create_log(dir, &(struct log_identity){"orders", 0}, &p.config, &err);
    cr_assert_not_null(p.log, "%s", err.message);
    partition_consider_mending(&p, &(struct leader_and_isr_partition){
                                       .leader = leader, .isr = {&leader, 1}, .is_new = true});
    log_abandon(p.log);
    log_dir_close(dir);
    cr_assert(disk_remove_tree(root, &err), "%s", err.message);
    cr_assert(p.mending);
    return p.proven_offset;
}

Test(mend, a_proof_goes_on_under_a_new_epoch_of_the_same_leader)
{
    cr_assert_eq(proven_after_an_order_to_follow(2), 500);
}

Test(mend, a_proof_begins_again_under_another_leader)
{
    cr_assert_leq(proven_after_an_order_to_follow(3), 0);
}
