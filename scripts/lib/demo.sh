# shellcheck shell=bash
# The story that `scripts/cluster demo` plays. It is part of that script, and uses its functions.
#
# The consumers are kcat. What it says of the group comes from ZooKeeper, never from them.

DEMO=$DATA/demo
TOPIC=demo-orders
GROUP=demo-shop
PARTITIONS=6
BATCH=120
SESSION_S=20      # Outlasts the wait for a new coordinator, or a member would give up and rejoin.
SHORT_SESSION_S=6 # For the one that is killed: the least that a broker allows by default.
STEP_LIMIT_S=40

consumers=() # Those that should be in the group now.
written=0
# Topic and group are the same each time, so a record's text tells this run's from an earlier one's.
run_id=$EPOCHSECONDS-$$

# Runs the zkCli commands on standard input.
zookeeper_cli() {
    timeout --foreground $STEP_LIMIT_S java -XX:+UseSerialGC -XX:TieredStopAtLevel=1 \
        -XX:-UsePerfData -cp /usr/share/java/zookeeper.jar:/usr/share/java/slf4j-nop.jar \
        org.apache.zookeeper.ZooKeeperMain -server "$(address zookeeper)" 2>/dev/null < <(
        cat
        echo quit
    ) || true # It fails if a znode is missing, or already there; callers look at the outcome.
}

# json_field NAME JSON: a number, or a string with no escapes in it.
json_field() {
    [[ $2 =~ \"$1\":(\"([^\"]*)\"|([0-9]+)) ]] && echo "${BASH_REMATCH[2]}${BASH_REMATCH[3]}"
}

topic_is_in_sync() {
    local whole
    whole=$(metadata broker-1 | grep -A $PARTITIONS "topic \"$TOPIC\"" | grep -c 'isrs: .,.,.$')
    ((whole == PARTITIONS))
}

create_topic() {
    local partition replicas='' rotations=('[1,2,3]' '[2,3,1]' '[3,1,2]')
    for ((partition = 0; partition < PARTITIONS; partition++)); do
        replicas+=",\"$partition\":${rotations[partition % 3]}"
    done
    zookeeper_cli >/dev/null <<<"create /brokers/topics/$TOPIC {\"partitions\":{${replicas#,}}}"
}

write_batch() {
    seq -f "$run_id %.0f" $((written + 1)) $((written + BATCH)) |
        kcat -F "$(kcat_settings)" -P -q -b "$(all_brokers)" -t $TOPIC -X acks=all \
            -X enable.idempotence=true -X sticky.partitioning.linger.ms=0 \
            -X message.timeout.ms=$((STEP_LIMIT_S * 1000)) 2>>"$DEMO/producer.log" ||
        die "could not write to $TOPIC; see $DEMO/producer.log"
    written=$((written + BATCH))
}

# records_read [CONSUMER]: the number of each of this run's records, once for each time it was read.
records_read() {
    find "$DEMO/${1-}" -name records -exec sed -n "s/^$run_id //p" {} +
}

records_missing() {
    comm -23 <(seq $written | sort) <(records_read | sort -u)
}

all_is_read() {
    [[ -z $(records_missing) ]]
}

# consumer_joins NAME SESSION_SECONDS
consumer_joins() {
    local home=$DEMO/$1
    mkdir "$home"
    touch "$home/records"
    # shellcheck disable=SC2016 # The inner shell keeps the records apart from kcat's remarks.
    daemon_start "$home" setpriv --pdeathsig KILL sh -c 'exec "$@" >"$0"' "$home/records" \
        kcat -F "$(kcat_settings)" -b "$(all_brokers)" -G $GROUP -u -X client.id="$1" \
        -X auto.offset.reset=earliest -X session.timeout.ms=$(($2 * 1000)) \
        -X heartbeat.interval.ms=1000 $TOPIC
    consumers+=("$1")
}

# consumer_ends NAME SIGNAL
consumer_ends() {
    local name rest=()
    daemon_signal "$DEMO/$1" "$2"
    wait_until $STEP_LIMIT_S daemon_ended "$DEMO/$1" || daemon_signal "$DEMO/$1" KILL
    for name in "${consumers[@]}"; do
        [[ $name == "$1" ]] || rest+=("$name")
    done
    consumers=("${rest[@]}")
}

# Sets `group` and `trigger` to those znodes' JSON, and `owners` to each partition's consumer.
read_view() {
    local znodes
    znodes=$({
        echo "get /consumers/$GROUP"
        echo "get /consumers/$GROUP/rebalance"
        seq -f "get /consumers/$GROUP/owners/$TOPIC/%.0f" 0 $((PARTITIONS - 1))
    } | zookeeper_cli)
    group=$(grep '"coordinator":' <<<"$znodes" | grep '"state":') || return
    trigger=$(grep '"reason":' <<<"$znodes") || return
    # A member's id is its client id, a hyphen and a UUID.
    mapfile -t owners < <(sed -nE 's/^([a-z]+)-[-0-9a-f]{36}$/\1/p' <<<"$znodes")
    ((${#owners[@]} == PARTITIONS))
}

# Whether ZooKeeper shows a live coordinator, and just our consumers as owners.
view_has_settled() {
    read_view && [[ $(json_field state "$group") == Stable ]] &&
        runs "broker-$(json_field coordinator "$group")" &&
        [[ $(printf '%s\n' "${owners[@]}" | sort -u) == $(printf '%s\n' "${consumers[@]}" | sort) ]]
}

print_view() {
    local name partition owned reason
    reason=$(json_field reason "$trigger" | sed -E 's/-[-0-9a-f]{36}//g')
    echo "   Generation $(json_field generation "$group"); last rebalance: $reason." \
        "Broker $(json_field coordinator "$group") coordinates."
    for name in "${consumers[@]}"; do
        owned=''
        for partition in "${!owners[@]}"; do
            [[ ${owners[partition]} != "$name" ]] || owned+=" $partition"
        done
        printf '     %-6s owns partitions%-13s and has read %3d records\n' \
            "$name" "$owned" "$(records_read "$name" | wc -l)"
    done
}

# Waits for the group to take in what has just happened, gives it work, and shows how it stands.
show_outcome() {
    wait_until $STEP_LIMIT_S view_has_settled ||
        die "after $STEP_LIMIT_S s, /consumers/$GROUP does not show the partitions shared by" \
            "${consumers[*]}. The consumers' output is in $DEMO/."
    write_batch
    wait_until $STEP_LIMIT_S all_is_read || true # The final count reports it.
    print_view
}

count_records() {
    local missing reads distinct
    missing=$(records_missing | sort -n | xargs)
    reads=$(records_read | wc -l)
    distinct=$(records_read | sort -u | wc -l)
    cat <<EOF

Records written: $written. Read: $distinct. Missing: $(wc -w <<<"$missing").
Read again: $((reads - distinct)). Whoever follows a killed consumer starts at its last commit.
EOF
    [[ -z $missing ]] || die "nobody read these records: $missing"
}

# Brokers first, so that the consumers have a coordinator to take leave of. If this is interrupted
# in its turn, the kernel kills the consumers when the script ends.
tidy_up() {
    local name
    start "${BROKERS[@]}"
    for name in "${consumers[@]}"; do
        consumer_ends "$name" TERM
    done
}

step() {
    printf '\n%s\n' "$*"
}

command_demo() {
    local group trigger owners victim
    daemon_ended "$DEMO" || die "another demo is running, as process $(daemon_pid "$DEMO")"
    bring_up
    rm -rf "$DEMO"
    mkdir "$DEMO"
    process_identity $$ >"$DEMO/process"
    trap tidy_up EXIT
    trap 'exit 130' INT

    create_topic
    wait_until $STEP_LIMIT_S topic_is_in_sync ||
        die "$TOPIC does not have $PARTITIONS partitions in sync on three brokers"
    cat <<EOF

The consumers of the group $GROUP share the $PARTITIONS partitions of the topic $TOPIC. After each
step, $BATCH more records are written, and the owners and the reason for the last rebalance are read
from /consumers/$GROUP in ZooKeeper. You can watch it there too, at $(address zookeeper).
EOF

    step "1. alice joins. Being alone, she gets every partition."
    consumer_joins alice $SESSION_S
    show_outcome

    step "2. bob joins, and the group rebalances."
    consumer_joins bob $SHORT_SESSION_S
    show_outcome

    step "3. carol joins."
    consumer_joins carol $SESSION_S
    show_outcome

    step "4. alice commits her offsets and leaves. The others take over at once."
    consumer_ends alice TERM
    show_outcome

    step "5. bob is killed. His partitions wait until his session times out, in $SHORT_SESSION_S s."
    consumer_ends bob KILL
    show_outcome

    victim=$(json_field coordinator "$group")
    step "6. Broker $victim, the coordinator, is killed. Another takes over, with no rebalance."
    crash "broker-$victim"
    show_outcome

    step "7. Broker $victim starts again and catches up, and carol leaves."
    start "broker-$victim"
    wait_until $STEP_LIMIT_S topic_is_in_sync || die "broker $victim has not caught up"
    consumer_ends carol TERM

    count_records
    echo "The cluster is still up; \`scripts/cluster down\` stops it."
}
