"""`python -m d4r_runtime` is `d4r-run`."""

import sys

from d4r_runtime.tools.run import main

if __name__ == "__main__":
    sys.exit(main())
