import os

import pytest

from support.trees import write_tree


@pytest.fixture
def game(tmp_path):
    """A game that ships two DLLs of its own, with a mode and a time that an uninstall must give back."""
    files = {"Game.exe": b"game", "D3D12Core.dll": b"own core", "libxess.dll": b"own xess"}
    folder = write_tree(tmp_path / "game", files)
    (folder / "D3D12Core.dll").chmod(0o750)
    os.utime(folder / "D3D12Core.dll", ns=(10**18, 10**18 + 123456700))
    return folder


@pytest.fixture
def no_process_scan(monkeypatch):
    """For tests of hundreds of transactions, which would spend most of their time reading /proc."""
    monkeypatch.setattr("d4r_installer.transaction.executor.refuse_running", lambda *_: None)
