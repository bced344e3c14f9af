#!/bin/sh
# Runs d4r-install from this checkout, in a private virtual environment that is made on first use.
exec sh "$(dirname -- "$(readlink -f -- "$0")")/scripts/launch.sh" d4r-install "$@"
