"""The frozen `d4r-run`."""

import sys

from d4r_runtime.tools.run import main

sys.exit(main())
