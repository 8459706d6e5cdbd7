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
    quietly cmake -S . -B "$directory" "$@" &&
        quietly cmake --build "$directory" --target "$target" --parallel "$(nproc)"
}

# venv NAME REQUIREMENTS: makes sure that .cache/venv/NAME holds just what that file pins.
venv() {
    local directory=.cache/venv/$1 requirements=$2
    if cmp -s "$requirements" "$directory/requirements.txt" && [[ -x $directory/bin/python ]]; then
        return
    fi
    say "Installing $requirements into $directory"
    python3 -m venv --clear "$directory" &&
        quietly "$directory/bin/python" -m pip install --requirement "$requirements" &&
        cp "$requirements" "$directory/requirements.txt"
}
