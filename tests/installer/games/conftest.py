import pytest

from d4r_installer.games.launchers import windows, xbox
from support.launchers import Running, Steam


@pytest.fixture(autouse=True)
def _no_real_launchers(request, home, monkeypatch):
    """On Windows, launchers are also found outside the home folder."""
    monkeypatch.setenv("PROGRAMDATA", str(home / "ProgramData"))
    monkeypatch.delenv("WINEPREFIX", raising=False)
    monkeypatch.delenv("LEGENDARY_CONFIG_PATH", raising=False)
    if "windows_registry" not in request.fixturenames:
        monkeypatch.setattr(windows, "_values", lambda path: {})
        monkeypatch.setattr(windows, "_subkey_names", lambda path: [])
        monkeypatch.setattr(xbox, "drives", lambda: [home / "drive"])


@pytest.fixture
def steam(home):
    return Steam(home)


@pytest.fixture(autouse=True)
def running(home, monkeypatch):
    return Running(monkeypatch, home)
