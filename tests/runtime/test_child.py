import ctypes
import os
import sys
import time

import pytest

from d4r_kernels.targets import target_named
from d4r_runtime.child import ChildFailed, call_in_child, players_environment
from support.errors import refused


def test_the_call_runs_in_another_process():
    assert call_in_child(os.getpid, timeout=120) not in (None, os.getpid())


def test_an_error_for_the_user_comes_back_as_it_was():
    with refused("usage.target", "'x' is not a Radeon target"):
        call_in_child(target_named, "x", timeout=120)


def test_a_crash_and_a_hang_become_errors():
    with pytest.raises(ChildFailed, match="exit code 7"):
        call_in_child(os._exit, 7, timeout=120)
    with pytest.raises(ChildFailed, match=r"no answer in 0\.2 seconds"):
        call_in_child(time.sleep, 60, timeout=0.2)


def test_an_answer_counts_though_the_child_then_hangs():
    assert call_in_child(exec, "import atexit, time; atexit.register(time.sleep, 600)", timeout=120) is None


@pytest.mark.parametrize(
    ("frozen_into", "players"),
    [
        ({"LD_LIBRARY_PATH": "{bundle}"}, None),
        ({"LD_LIBRARY_PATH": "{bundle}" + os.pathsep + "mine", "LD_LIBRARY_PATH_ORIG": "mine"}, "mine"),
        ({"LD_LIBRARY_PATH": "mine"}, "mine"),
    ],
)
def test_a_frozen_program_passes_on_the_players_own_libraries(monkeypatch, tmp_path, frozen_into, players):
    monkeypatch.setattr(sys, "frozen", True, raising=False)
    monkeypatch.setattr(sys, "_MEIPASS", str(tmp_path), raising=False)
    for name, value in {**frozen_into, "_PYI_ARCHIVE_FILE": "ours"}.items():
        monkeypatch.setenv(name, value.format(bundle=tmp_path))
    with players_environment() as environment:
        assert environment.get("LD_LIBRARY_PATH") == players
        assert not {"LD_LIBRARY_PATH_ORIG", "_PYI_ARCHIVE_FILE"} & environment.keys()
        assert dll_folder() == ""
    if sys.platform == "win32":
        assert dll_folder() == str(tmp_path)
        ctypes.windll.kernel32.SetDllDirectoryW(None)


def dll_folder():
    name = ctypes.create_unicode_buffer(1000)
    if sys.platform == "win32":
        ctypes.windll.kernel32.GetDllDirectoryW(len(name), name)
    return name.value
