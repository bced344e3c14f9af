#!/bin/sh
# Runs launch.py, which stands beside this file, with the first Python that is new enough.
for python in ${PYTHON:+"$PYTHON"} python3 python3.14 python3.13 python3.12 python3.11 python; do
    if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
        exec "$python" "$(dirname -- "$0")/launch.py" "$@"
    fi
done
echo "d4r-suite needs Python 3.11 or newer. Install it, or name it in PYTHON, or use a release zip." >&2
exit 1
