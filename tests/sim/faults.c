/* Races are narrow, and faults at even intervals seldom fall into one. So faults also come in
 * bursts, return to their last victim, and lie in wait for a kind of event that the seed picks. */
#include "tests/sim/faults.h"

#include "common/zk/paths.h"
#include "tests/sim/clients.h"
#include "tests/sim/ledger.h"
#include "tests/sim/tree.h"
#include "tests/sim/txn.h"

static struct broker *last_victim;

static int32_t draw_span_ms(void)
{
    return one_in(3) ? between(1, 50) : between(50, 2500);
}

static struct broker *find_controller(void)
{
    int64_t id;

    return slice_to_int64(tree_peek(PATH_CONTROLLER)->data, &id) ? &brokers[id] : NULL;
}

/* Fast failover's effects --------------------------------------------------------------------- */

static void evict(void *context)
{
    struct broker *broker = context;
    struct zk_op op = {ZK_DELETE, path_broker(&sim.arena, broker->id), {0}, ZK_ANY_VERSION};

    if (tree_write(&op, 1, 0).status == ZK_OK)
        tally(broker->host->up ? TALLY_WRONG_EVICTION : TALLY_EVICTION);
}

static void usurp(void *context)
{
    const struct broker *controller = find_controller();

    if (controller == NULL || controller == context)
        return;
    TRACE("takes the controller for dead");
    tally(office_held(controller) ? TALLY_WRONG_TAKEOVER : TALLY_TAKEOVER);
    office_usurp(context);
}

static void take_over(struct broker *broker)
{
    if (broker->host->up)
        after(broker->host, between(0, 10), usurp, broker);
}

static void evict_now(struct broker *broker)
{
    evict(broker);
}

/* Processes and disks ------------------------------------------------------------------------- */

static void restart(void *context)
{
    broker_start(context);
}

static void restart_later(void *context)
{
    after(NULL, draw_span_ms(), restart, context);
}

static void kill_process(struct broker *broker)
{
    if (!broker->host->up)
        return;
    TRACE("broker %d is killed", broker->id);
    tally(TALLY_KILL);
    broker_halt(broker, END_KILL);
    restart_later(broker);
    if (one_in(3))
        return;
    if (broker == find_controller())
        take_over(any_broker());
    after(NULL, between(1, 30), evict, broker);
}

static void cut_power(struct broker *broker)
{
    TRACE("broker %d loses power", broker->id);
    tally(TALLY_POWER_CUT);
    broker_halt(broker, END_POWER_CUT);
    restart_later(broker);
}

static void wipe(struct broker *broker)
{
    TRACE("broker %d loses its disk", broker->id);
    tally(TALLY_WIPE);
    broker_halt(broker, END_WIPE);
    restart_later(broker);
}

static void repair(void *context)
{
    struct broker *broker = context;
    static const enum ending endings[] = {END_CLEAN, END_KILL, END_POWER_CUT, END_WIPE};

    TRACE("is stopped, to have its disk seen to");
    broker_halt(broker, endings[between(0, ARRAY_LEN(endings) - 1)]);
    restart_later(broker);
}

static void on_io_error(void *context)
{
    struct broker *broker = context;
    uint32_t offline_slots = (uint32_t)between(1, (1 << SLOT_COUNT) - 1);

    TRACE("takes a directory offline, with the slots %#x", offline_slots);
    tally(TALLY_DIRECTORY);
    broker_lose_directory(broker, offline_slots);
    after(broker->host, draw_span_ms(), repair, broker);
}

static void fail_directory(struct broker *broker)
{
    if (broker->host->up)
        after(broker->host, 0, on_io_error, broker);
}

static void strike_all(struct broker *broker)
{
    void (*strike)(struct broker *) = one_in(2) ? kill_process : cut_power;

    EACH_BROKER(other)
        if (other == broker || !one_in(5))
            strike(other);
}

static void on_sigterm(void *context)
{
    struct broker *broker = context;

    if (broker->live.stopping)
        return;
    TRACE("is asked to stop");
    tally(TALLY_SHUTDOWN);
    broker_shut_down(broker, restart_later);
}

static void shut_down(struct broker *broker)
{
    if (broker->host->up)
        after(broker->host, 0, on_sigterm, broker);
}

static void pause_process(struct broker *broker)
{
    int32_t for_ms = draw_span_ms();

    if (!broker->host->up)
        return;
    TRACE("broker %d is paused for %d ms", broker->id, for_ms);
    tally(TALLY_PAUSE);
    broker->host->paused_until_ms = MAX(broker->host->paused_until_ms, sim.now_ms + for_ms);
}

/* The network and ZooKeeper ------------------------------------------------------------------- */

static void cut_links(struct broker *broker, uint32_t others)
{
    int32_t for_ms = draw_span_ms();
    bool outwards = !one_in(3);
    bool inwards = !outwards || one_in(2);

    for (int32_t id = 0; id < HOST_COUNT; id++) {
        if (id == broker->id || !(others & host_bit(id)))
            continue;
        TRACE("broker %d %s-%s host %d is cut for %d ms", broker->id, inwards ? "<" : "",
              outwards ? ">" : "", id, for_ms);
        if (outwards)
            network_cut(broker->host, &sim.hosts[id], for_ms);
        if (inwards)
            network_cut(&sim.hosts[id], broker->host, for_ms);
    }
    if (inwards != outwards)
        tally(TALLY_CUT);
}

static void cut_from_some(struct broker *broker)
{
    cut_links(broker, (uint32_t)between(1, (1 << HOST_COUNT) - 1));
}

static void cut_from_zookeeper(struct broker *broker)
{
    cut_links(broker, host_bit(HOST_ZOOKEEPER));
}

static void cut_from_controller(struct broker *broker)
{
    if (find_controller() != NULL)
        cut_links(broker, host_bit(find_controller()->id));
}

/* The controller's reads and writes are held up, while another takes its place. */
static void strand_controller(struct broker *heir)
{
    const struct broker *controller = find_controller();
    int32_t for_ms = between(20, 500);

    if (controller == NULL)
        return;
    TRACE("broker %d -> ZooKeeper is cut for %d ms", controller->id, for_ms);
    tally(TALLY_CUT);
    network_cut(controller->host, &sim.hosts[HOST_ZOOKEEPER], for_ms);
    take_over(heir);
}

static void on_reset(void *context)
{
    struct broker *broker = context;

    TRACE("has its connections reset");
    tally(TALLY_BREAK);
    network_reset(broker->host);
    session_break(broker->live.session);
}

static void reset_connections(struct broker *broker)
{
    if (broker->host->up)
        after(broker->host, 0, on_reset, broker);
}

static void expire(struct broker *broker)
{
    if (!broker->host->up)
        return;
    tally(TALLY_EXPIRY);
    session_expire(broker->live.session);
}

static void suspend_zookeeper(void)
{
    int32_t for_ms = draw_span_ms();

    TRACE("ZooKeeper is down for %d ms", for_ms);
    tally(TALLY_ZK_OUTAGE);
    sessions_suspend(for_ms);
}

/* Choosing ------------------------------------------------------------------------------------ */

static const struct fault {
    int32_t weight;
    void (*strike)(struct broker *victim);
    void (*happen)(void); /* For one without a victim. */
} faults[] = {
    {8, .strike = kill_process},
    {4, .strike = cut_power},
    {2, .strike = wipe},
    {3, .strike = fail_directory},
    {1, .strike = strike_all},
    {3, .strike = shut_down},
    {6, .strike = pause_process},
    {8, .strike = cut_from_some},
    {4, .strike = cut_from_zookeeper},
    {4, .strike = cut_from_controller},
    {2, .strike = reset_connections},
    {3, .strike = expire},
    {3, .strike = evict_now},
    {3, .strike = take_over},
    {4, .strike = strand_controller},
    {1, .happen = suspend_zookeeper},
    {8, .happen = operator_reassigns},
    {3, .happen = operator_deletes},
    {2, .happen = operator_elects},
    {3, .happen = members_lose_one},
    {4, .happen = txn_producers_replace_one},
};

static const enum tally baits[] = {
    TALLY_TENURE,     TALLY_REGISTRATION, TALLY_ELECTION,       TALLY_PROPOSAL,   TALLY_EXPANSION,
    TALLY_SHRINK,     TALLY_TRUNCATION,   TALLY_DELETION,       TALLY_ERASURE,    TALLY_LOAD,
    TALLY_GENERATION, TALLY_ELR_ELECTION, TALLY_LOSSY_ELECTION, TALLY_TXN_MARKER,
};

static struct storm {
    int32_t weights[ARRAY_LEN(faults)];
    int32_t total_weight;
    int32_t gap_ms;
    int32_t ambushes_left;
    bool baited[TALLY_COUNT];
} storm;

static struct broker *choose_victim(void)
{
    const struct history *history = ledger_current(between(0, SLOT_COUNT - 1));
    int32_t aim = between(0, 4);

    if (aim == 0 && find_controller() != NULL)
        return find_controller();
    if (aim == 1 && history != NULL && state_of(history)->leader != NO_BROKER)
        return &brokers[state_of(history)->leader];
    return aim == 2 ? last_victim : any_broker();
}

/* Takes the victim, or NULL for any. */
static void strike(void *context)
{
    int32_t left = between(1, storm.total_weight);
    size_t at = 0;

    if (sim.calm)
        return;
    while ((left -= storm.weights[at]) > 0)
        at++;
    if (faults[at].happen != NULL) {
        faults[at].happen();
        return;
    }
    last_victim = context != NULL ? context : choose_victim();
    faults[at].strike(last_victim);
}

static void rage(void *context)
{
    if (sim.calm)
        return;
    strike(NULL);
    after(NULL, one_in(3) ? between(0, 30) : between(0, storm.gap_ms), rage, context);
}

static void ambush(enum tally what)
{
    int32_t id = sim.running != NULL ? sim.running->id : HOST_ZOOKEEPER;
    bool on_broker = id != HOST_ZOOKEEPER && id != HOST_CLIENTS;

    if (sim.calm || !storm.baited[what] || storm.ambushes_left == 0 || !one_in(3))
        return;
    storm.ambushes_left--;
    struct broker *victim = on_broker && !one_in(3) ? &brokers[id] : NULL;
    after(NULL, between(0, 5), strike, victim);
}

static void calm_down(void *context)
{
    (void)context;
    TRACE("faults stop");
    sim.calm = true;
    for (int slot = 0; slot < SLOT_COUNT; slot++)
        if (ledger_current(slot) != NULL)
            ledger_current(slot)->acked_epoch = NO_EPOCH;
}

void faults_begin(void)
{
    storm = (struct storm){.gap_ms = between(200, 1200)};
    storm.ambushes_left = between(0, 12);
    while (storm.total_weight == 0) {
        for (size_t i = 0; i < ARRAY_LEN(faults); i++) {
            storm.weights[i] = one_in(2) ? faults[i].weight * between(1, 3) : 0;
            storm.total_weight += storm.weights[i];
        }
    }
    for (size_t i = 0; i < ARRAY_LEN(baits); i++)
        storm.baited[baits[i]] = one_in(4);
    last_victim = any_broker();
    sim.on_tally = ambush;
    after(NULL, between(0, 1000), rage, NULL);
    after(NULL, plan.storm_ms, calm_down, NULL);
}
