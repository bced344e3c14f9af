"""`python -m d4r_installer` is `d4r-install`."""

from d4r_installer.commands.install import main

raise SystemExit(main())
