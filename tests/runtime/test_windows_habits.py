"""What Windows does to a command's arguments, output and folders."""

import os
import subprocess
import sys

import platformdirs
import pytest

from d4r_base import userdirs
from d4r_runtime.tools.console import as_typed

windows = pytest.mark.skipif(os.name != "nt", reason="only Windows does this")

_ECHO = """
import sys
from d4r_runtime.tools import console
parser = console.Parser()
parser.add_argument("words", nargs="...")
sys.exit(console.run(parser, lambda args: console.Reply("|".join(args.words), {}), None))
"""


@pytest.mark.parametrize(
    ("received", "typed"),
    [
        (['C:\\Some Game" --check'], ["C:\\Some Game\\", "--check"]),
        (['C:\\Some Game" --check '], ["C:\\Some Game\\", "--check"]),
        (["--yes", '.\\Some Game"'], ["--yes", ".\\Some Game\\"]),
        (['C:\\A B" --release D:\\x', "y.zip --yes"], ["C:\\A B\\", "--release", "D:\\x y.zip", "--yes"]),
        (['C:\\A B" --to D:\\C', 'D"', "--yes"], ["C:\\A B\\", "--to", "D:\\C D\\", "--yes"]),
    ],
)
def test_a_quote_that_a_backslash_swallowed_is_put_back(received, typed):
    assert as_typed(received) == typed


def test_other_quotes_and_spaces_stay_text():
    words = ["--set", 'Env.A="C:\\a b"', 'The "Big" Game', "", "two  spaces", "C:\\Game\\"]
    assert as_typed(words) == words


@windows
def test_a_completed_folder_and_its_title_reach_a_pipe_whole(tmp_path):
    (tmp_path / "echo.py").write_text(_ECHO)
    line = f'"{sys.executable}" echo.py "C:\\原 神\\" --check "D:\\x y.zip"'
    said = subprocess.run(line, cwd=tmp_path, input=b"", capture_output=True).stdout
    assert said.decode().strip() == "C:\\原 神\\|--check|D:\\x y.zip"


@windows
def test_the_stores_python_and_other_programs_share_one_real_folder(tmp_path, monkeypatch):
    package = "PythonSoftwareFoundation.Python.3.12_qbz5n2kfra8p0"
    monkeypatch.delenv("D4R_SUITE_HOME")
    monkeypatch.setattr(platformdirs, "user_data_path", lambda name, appauthor: tmp_path / name)
    assert userdirs.cache_dir() == tmp_path / "d4r-suite/Cache"
    private = tmp_path / "Packages" / package / "LocalCache/Local/d4r-suite"
    private.mkdir(parents=True)
    assert userdirs.data_dir() == private

    private.rmdir()
    monkeypatch.setattr(sys, "base_prefix", f"C:/Program Files/WindowsApps/{package}")
    assert userdirs.data_dir().samefile(tmp_path / "d4r-suite")
