#!/bin/sh
# Runs d4r-install with the given arguments: the frozen program in a release, the source in a checkout.
set -eu
here=$(dirname -- "$(readlink -f -- "$0")")

if [ -f "$here/d4r-install" ]; then
    # Some unpackers drop file modes.
    [ -x "$here/d4r-install" ] || chmod +x "$here"/d4r-*
    exec "$here/d4r-install" "$@"
fi

if [ ! -f "$here/scripts/launch.py" ]; then
    echo "install.sh: d4r-install is missing from $here. Unpack the whole zip, then try again." >&2
    exit 1
fi
exec sh "$here/scripts/launch.sh" d4r-install "$@"
