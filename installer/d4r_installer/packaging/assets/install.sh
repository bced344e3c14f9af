#!/bin/sh
# Runs d4r-install with the given arguments.
set -eu
here=$(dirname -- "$(readlink -f -- "$0")")

if [ ! -f "$here/d4r-install" ]; then
    printf 'd4r-install is missing from %s. Unpack the whole zip, then try again.\n' "$here" >&2
    exit 1
fi
# Some unpackers drop file modes.
[ -x "$here/d4r-install" ] || chmod +x "$here"/d4r-*
exec "$here/d4r-install" "$@"
