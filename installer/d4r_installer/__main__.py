"""`python -m d4r_installer` is `d4r-install`."""

from d4r_installer.cli.install import main

raise SystemExit(main())
