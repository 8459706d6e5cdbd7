# shellcheck shell=bash
# For runs that make networks of their own and break them.

# Runs a command as root of new network, mount and process namespaces. It cannot reach the machine's
# network, and the kernel ends all that it started when it ends, or when this script does.
isolated() {
    local unshare=(unshare --net --pid --mount-proc --kill-child)
    ((EUID == 0)) || unshare+=(--map-root-user)
    "${unshare[@]}" true ||
        die "this needs namespaces, which were refused; run it as root, or allow user namespaces"
    # Debian keeps nft off the path of ordinary users.
    PATH=$PATH:/usr/sbin:/sbin setpriv --pdeathsig KILL "${unshare[@]}" "$@"
}
