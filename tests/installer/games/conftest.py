import pytest

from d4r_installer.games.launchers import registry, xbox
from support.launchers import Steam, fake_processes


@pytest.fixture(autouse=True)
def _no_real_launchers(request, home, monkeypatch):
    """On Windows, launchers are also found outside the home folder."""
    monkeypatch.setenv("PROGRAMDATA", str(home / "ProgramData"))
    monkeypatch.delenv("LEGENDARY_CONFIG_PATH", raising=False)
    if "windows_registry" not in request.fixturenames:
        monkeypatch.setattr(registry, "value", lambda path, name: "")
        monkeypatch.setattr(registry, "subkeys", lambda path: [])
        monkeypatch.setattr(xbox, "drives", lambda: [home / "drive"])


@pytest.fixture(autouse=True)
def start_process(home, monkeypatch):
    return fake_processes(monkeypatch, home / "proc")


@pytest.fixture
def steam(home):
    return Steam(home)
