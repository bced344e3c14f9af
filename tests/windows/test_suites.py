"""The portable tests, run again by a Windows Python."""

import re

import pytest

from support import wine

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]

# Each entry is one Windows process. The power cuts are left out: their disk is a model, the same everywhere.
SUITES = {
    "transaction": "installer/transaction --ignore=installer/transaction/test_power_cuts.py",
    "install": "installer/cli installer/window installer/stored",
    "checks": "installer/checks installer/actions installer/report",
    "releases": "installer/sources installer/packaging",
    "games": "runtime/test_windows_habits.py installer/games",
    "config-and-selection": "runtime/config runtime/gpu runtime/test_child.py",
}


@pytest.mark.parametrize("suite", SUITES)
def test_they_pass_on_windows(suite, tmp_path):
    options = ["-q", "--tb=short", "-p", "no:cacheprovider", "-m", "not slow and not gpu"]
    options.append(f"--basetemp={wine.windows_path(tmp_path / 'windows')}")
    result = wine.python("-m", "pytest", *options, *SUITES[suite].split(), cwd=wine.ROOT / "tests")
    assert result.returncode == 0, result.stdout[-20_000:] + result.stderr
    assert re.search(r"\b\d\d+ passed", result.stdout)
