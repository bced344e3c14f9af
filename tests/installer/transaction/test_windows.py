"""Files that another program holds open, which only Windows lets stand in the way."""

import ctypes
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from d4r_base.errors import D4rError
from d4r_installer.transaction import Busy, interrupted
from support.transactions import install, recover
from support.trees import read_tree, snapshot

pytestmark = pytest.mark.skipif(os.name != "nt", reason="needs Windows or Wine")

V1 = {"a.dll": b"a 1", "b.dll": b"b 1", "c.dll": b"c 1"}
V2 = {"a.dll": b"a 2", "b.dll": b"b 2", "c.dll": b"c 2"}


@pytest.fixture
def brief_retries(monkeypatch):
    monkeypatch.setattr("d4r_installer.transaction.windows.RETRY_SECONDS", 0.1)


def test_one_held_file_is_named_and_none_of_three_changes(game, brief_retries):
    install(game, V1)
    installed = snapshot(game)
    with (
        (game / "b.dll").open("rb"),
        pytest.raises(D4rError, match=r"game\\b\.dll: it is held open by") as raised,
    ):
        install(game, V2)
    assert "\\\\?\\" not in str(raised.value)
    assert snapshot(game) == installed


def test_a_file_that_is_held_for_a_moment_is_waited_for(game, monkeypatch):
    install(game, V1)
    with (game / "b.dll").open("rb") as scanner:
        monkeypatch.setattr("time.sleep", lambda seconds: scanner.close())
        assert install(game, V2).changed == 3
        assert scanner.closed


def test_a_loaded_dll_is_replaced_and_deleted_by_a_later_run(game, brief_retries):
    shutil.copy(Path(sys.executable).with_name("python3.dll"), game / "a.dll")
    library = ctypes.WinDLL(str(game / "a.dll"))
    try:
        assert "still uses a replaced file" in install(game, V2).warnings[0]
        assert (read_tree(game)["a.dll"], interrupted(game)) == (b"a 2", False)
    finally:
        ctypes.windll.kernel32.FreeLibrary(ctypes.c_void_p(library._handle))
    recover(game)
    assert sorted(os.listdir(game / ".d4r")) == ["backups", "receipt-1", "receipt-copy"]


def test_a_running_game_is_refused_by_name(game):
    shutil.copy(Path(sys.base_prefix, "python.exe"), game / "Demo.exe")
    command = [game / "Demo.exe", "-S", "-c", "print(flush=True); input()"]
    environment = {
        **os.environ,
        "PYTHONHOME": sys.base_prefix,
        "PATH": f"{sys.base_prefix};{os.environ['PATH']}",
    }
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment) as running:
        assert running.stdout.readline()
        with pytest.raises(Busy, match=rf"Demo\.exe \(process {running.pid}\)"):
            install(game, V1)
        running.communicate(b"\n")
