"""A checkout with our real launch scripts around a project that needs no packages."""

import shutil
from pathlib import Path

ROOT = Path(__file__).parents[2]
ODD_NAME = "Go, Team! 100% & Söhne's (2)"

_SETTINGS = """
[project]
dependencies = []
optional-dependencies = { test = [], freeze = [], wine = [] }
scripts = { d4r-install = "pytest:main", d4r-config = "pytest:main", d4r-run = "pytest:main" }

[tool.hatch.build.targets.wheel]
packages = ["source/pytest"]
"""

_REPORTER = """
import json, os, sys

def main():
    print(json.dumps({"arguments": sys.argv[1:], "folder": os.getcwd(), "environment": sys.prefix}))
    return int(sys.argv[1]) if sys.argv[1:] and sys.argv[1].isdigit() else 0

if __name__ == "__main__":
    main()
"""


def make_checkout(folder):
    """Its commands and `pytest` print how they were called, and exit with their first argument."""
    for part in ("scripts", "bin"):
        shutil.copytree(ROOT / part, folder / part)
    for part in ("tests", "source"):
        (folder / part).mkdir()
    for script in ("install.sh", "install.bat", "tests/run"):
        shutil.copy(ROOT / script, folder / script)
    (folder / "pyproject.toml").write_text(_SETTINGS)
    (folder / "source/pytest.py").write_text(_REPORTER)
    return folder
