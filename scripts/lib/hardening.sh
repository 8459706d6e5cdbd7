#!/usr/bin/env bash
# Usage: scripts/lib/hardening.sh PROGRAM
#
# Names each defence that an optimised build of PROGRAM lacks, and fails if there is any.

set -euo pipefail

facts=$(LC_ALL=C readelf --wide --segments --dynamic --dyn-syms "$1")
status=0

require() {
    if ! grep --quiet --extended-regexp -- "$2" <<<"$facts"; then
        echo "$program lacks $1" >&2
        status=1
    fi
}

program=$1
require "position independence" '\(FLAGS_1\).* PIE'
require "RELRO" '^ *GNU_RELRO '
require "immediate binding, which full RELRO needs" '\(FLAGS_1\).* NOW'
require "a stack that cannot be executed" '^ *GNU_STACK .* RW +0'
require "the stack protector" ' __stack_chk_fail@'
require "fortified library calls" ' __[a-z]+printf_chk@'
exit $status
