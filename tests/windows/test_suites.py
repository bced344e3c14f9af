"""The tests of what differs on Windows, run by a Windows Python.

Wine makes each file operation some ten times slower, so of the other tests only a few of each command run
here. Any of them can be tried with `python tests/support/wine.py -m pytest PATH`.
"""

import re

import pytest

from support import wine

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]

# Each entry is one Windows process.
SUITES = {
    "transaction": """
        installer/transaction/test_windows.py installer/transaction/test_install.py
        installer/transaction/test_faults.py installer/transaction/test_names.py
        installer/sources/downloads installer/sources/models/test_models.py
    """,
    "commands": """
        installer/cli/install/test_on_windows.py
        installer/cli/install/test_frame_generation.py::test_on_again_upgrade_downgrade_and_uninstall
        installer/cli/install/test_off_and_on.py::test_a_patch_an_upgrade_a_setting_and_a_repair_while_off
        installer/cli/install/test_real_packages.py::test_a_release_whose_installer_writes_full_paths_gets_them_also_in_a_copy
        installer/report
    """,
    "games": """
        installer/games/test_registry.py installer/games/test_stores.py installer/games/test_steam.py
        installer/games/test_launchers.py installer/games/test_locate.py installer/checks/test_machine.py
        runtime/config runtime/gpu runtime/test_child.py runtime/test_windows_habits.py
    """,
}


@pytest.mark.parametrize("suite", SUITES)
def test_they_pass_on_windows(suite, tmp_path):
    options = ["-q", "--tb=short", "-p", "no:cacheprovider", "-m", "not slow and not gpu"]
    options.append(f"--basetemp={wine.windows_path(tmp_path / 'windows')}")
    result = wine.python("-m", "pytest", *options, *SUITES[suite].split(), cwd=wine.ROOT / "tests")
    assert result.returncode == 0, result.stdout[-20_000:] + result.stderr
    assert re.search(r"\b\d\d+ passed", result.stdout)
