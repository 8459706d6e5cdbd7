# shellcheck shell=bash
# What every script needs. Sourcing this moves to the top of the checkout.

set -euo pipefail

script=$(realpath "$0")
cd "$(dirname "${BASH_SOURCE[0]}")/../.."

say() {
    printf '%s\n' "$*" >&2
}

die() {
    say "${script##*/}: $*"
    exit 1
}

# Prints the comment that opens the running script.
usage() {
    sed -n '2,/^$/s/^# \?//p' "$script"
}

usage_error() {
    usage >&2
    exit 2
}

# Runs a command, and shows its output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) || {
        say "$output"
        return 1
    }
}

# build DIRECTORY TARGET [CMAKE_OPTION...]
build() {
    local directory=$1 target=$2
    shift 2
    say "Building $target in $directory"
    mkdir -p "$directory"
    # Two builds at once in one directory spoil each other's objects, so they take turns.
    quietly flock "$directory" cmake -S . -B "$directory" "$@" &&
        quietly flock "$directory" cmake --build "$directory" --target "$target" -j "$(nproc)"
}

# Makes sure that $VENV holds just the Python packages that the tests and their linters pin.
VENV=.cache/venv
prepare_venv() {
    local pins=tests/requirements.txt
    if cmp -s "$pins" "$VENV/installed.txt" && [[ -x $VENV/bin/python ]]; then
        return
    fi
    say "Installing $pins into $VENV"
    python3 -m venv --clear "$VENV" &&
        quietly "$VENV/bin/python" -m pip install --requirement "$pins" &&
        cp "$pins" "$VENV/installed.txt"
}
