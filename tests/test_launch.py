"""install.sh and tests/run, in a checkout whose commands only report how they were called."""

import json
import os
import shutil
import subprocess
import sys
import tomllib

import pytest

from support.checkouts import ODD_NAME, ROOT, make_checkout

pytestmark = [
    pytest.mark.skipif(os.name == "nt", reason="tests/windows covers install.bat"),
    pytest.mark.xdist_group("launch"),
]


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    return make_checkout(tmp_path_factory.mktemp("launch") / ODD_NAME)


def run(*command, cwd, **settings):
    env = {**os.environ, "PYTHON": sys.executable, "PIP_NO_INDEX": "1", "D4R_VENV": "", **settings}
    return subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)


def test_arguments_folder_and_exit_code_pass_through_a_private_environment(checkout, tmp_path):
    (tmp_path / "json.py").write_text("raise SystemExit('a module in the current folder was imported')")
    (tmp_path / "link").symlink_to(checkout / "install.sh")
    arguments = ["7", ODD_NAME, "", "$HOME `id` *", "--with"]
    result = run("./link", *arguments, cwd=tmp_path)
    assert result.returncode == 7, result.stderr
    seen = {"arguments": arguments, "folder": str(tmp_path), "environment": str(checkout / ".venv")}
    assert json.loads(result.stdout) == seen
    assert run("sh", "install.sh", "0", cwd=checkout).stderr == ""


def test_every_command_has_a_starter_for_each_system(checkout):
    for name in tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"]:
        assert f'launch.sh" {name} "$@"' in (ROOT / "bin" / name).read_text()
        assert f'launch.bat" {name} %*' in (ROOT / "bin" / f"{name}.bat").read_text()
    result = run("bin/d4r-config", "7", "two words", cwd=checkout)
    assert (result.returncode, json.loads(result.stdout)["arguments"]) == (7, ["7", "two words"])


def test_a_failed_installation_says_why_and_is_tried_again(checkout):
    settings = checkout / "pyproject.toml"
    working = settings.read_text()
    settings.write_text(working.replace("dependencies = []", 'dependencies = ["./no-such-wheel.whl"]'))
    for _ in range(2):
        result = run("./install.sh", "0", cwd=checkout)
        assert (result.returncode, result.stdout) == (1, "")
        assert "no-such-wheel" in result.stderr
    settings.write_text(working)
    assert run("./install.sh", "0", cwd=checkout).returncode == 0


def test_without_python_it_says_what_to_install(checkout, tmp_path):
    for tool in ("sh", "dirname", "readlink"):
        (tmp_path / tool).symlink_to(shutil.which(tool))
    result = run("./install.sh", cwd=checkout, PATH=str(tmp_path), PYTHON="")
    assert (result.returncode, "Python 3.11" in result.stderr) == (1, True)


@pytest.mark.parametrize(("flags", "marks"), [([], "not slow and not gpu"), (["--all"], "not gpu")])
def test_the_test_script_picks_the_marks_and_forwards_the_rest(checkout, tmp_path, flags, marks):
    result = run(checkout / "tests/run", "-k", *flags, "two words", cwd=tmp_path)
    seen = json.loads(result.stdout)
    assert seen["arguments"][-4:] == ["-m", marks, "-k", "two words"]
    assert seen["folder"] == str(checkout)
