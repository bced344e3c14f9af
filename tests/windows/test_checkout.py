"""The batch files of a checkout."""

import json

import pytest

from support import wine
from support.checkouts import ODD_NAME, make_checkout

pytestmark = pytest.mark.slow


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    monkeypatch.delenv("D4R_VENV", raising=False)
    return make_checkout(tmp_path / f"{ODD_NAME} 游戏".replace("%", ""))  # Wine's own cmd fails on %


def test_arguments_and_exit_code_pass_through_a_private_environment(checkout):
    arguments = ["7", "Go, Team! & Söhne's (2)"]
    first, second = (
        wine.run("cmd", "/c", script, *arguments, cwd=checkout, with_python=True)
        for script in ("install.bat", r"bin\d4r-config.bat")
    )
    assert (first.returncode, second.returncode) == (7, 7), first.stderr
    assert ("Installing" in first.stderr, second.stderr) == (True, "")
    seen = json.loads(second.stdout)
    assert seen["arguments"] == arguments
    assert seen["environment"] == wine.windows_path(checkout / ".venv-windows")


def test_without_python_it_says_what_to_install(checkout):
    result = wine.run("cmd", "/c", "install.bat", "--check", cwd=checkout)
    assert (result.returncode, "Python 3.11" in result.stderr) == (1, True)
