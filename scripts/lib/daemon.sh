# shellcheck shell=bash
# Servers that outlive the script that starts them. Each is known by its folder, HOME, which
# holds its output and its identity.

# Prints what tells a live process from any other that had or will have its pid: the kernel's
# boot and the tick at which it started. Fails if the process has ended.
process_identity() {
    local pid=$1 stat fields
    { stat=$(<"/proc/$pid/stat"); } 2>/dev/null || return
    read -ra fields <<<"${stat##*) }" # From the third field on; the second may hold spaces.
    # A zombie's other threads may still hold its files and ports.
    [[ ${fields[0]} != Z || ${fields[17]} -gt 1 ]] || return
    echo "$pid ${fields[19]} $(</proc/sys/kernel/random/boot_id)"
}

# daemon_pid HOME: prints its pid, or fails if the process that we started has ended.
daemon_pid() {
    local recorded
    [[ -s $1/process ]] && recorded=$(<"$1/process") || return
    [[ $(process_identity "${recorded%% *}") == "$recorded" ]] && echo "${recorded%% *}"
}

daemon_runs() {
    daemon_pid "$1" >/dev/null
}

daemon_ended() {
    ! daemon_runs "$1"
}

# daemon_start HOME COMMAND...
daemon_start() {
    local home=$1
    shift
    setsid "$@" </dev/null >>"$home/output.log" 2>&1 &
    disown
    process_identity $! >"$home/process" || true # Whoever waits for it reports an early exit.
}

# daemon_signal HOME SIGNAL: does nothing if it has ended.
daemon_signal() {
    local pid
    if pid=$(daemon_pid "$1"); then
        kill -s "$2" "$pid" 2>/dev/null || true
    fi
}

# wait_until SECONDS COMMAND...
wait_until() {
    local deadline=$((SECONDS + $1))
    shift
    until "$@"; do
        ((SECONDS < deadline)) || return 1
        sleep 0.05
    done
}

# Whether anything listens on PORT at 127.0.0.1, or at every address.
port_is_busy() {
    local address='(0000000000000000FFFF0000)?(0100007F|0+)' listening=0A
    grep -Eqs ": $address:$(printf %04X "$1") [0:]+ $listening " /proc/net/tcp /proc/net/tcp6
}
