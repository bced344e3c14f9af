import io

import pytest

from d4r_runtime.kinds import KINDS
from support.commands import d4r_install, make_game
from support.machines import plug_in
from support.packages import make_package


@pytest.fixture(autouse=True)
def _machine(home, monkeypatch):
    monkeypatch.setenv("D4R_PROTON", str(home))
    plug_in("gfx1101")


@pytest.fixture
def game(tmp_path):
    return make_game(tmp_path / "Harbour")


@pytest.fixture
def package(tmp_path, vendor):
    """Makes a release's zip."""

    def make(kind="L", version="0.1.5", **options):
        name = f"d4r-{version}-{kind}-{KINDS[kind].system}.zip"  # a published one is chosen by its name
        return make_package(tmp_path / "zips" / name, kind, version, vendor, **options)

    return make


@pytest.fixture
def install(tmp_path, vendor):
    """Runs an unattended install whose downloads come from the loopback vendor."""
    pins = vendor.pins_file(tmp_path)

    def run(game, release=None, *flags, code=0, runtime=False):
        words = [*(["--release", release] if release else []), "--runtime" if runtime else "--no-runtime"]
        return d4r_install(game, *words, "--pins", pins, "--yes", "--json", *flags, code=code)

    return run


@pytest.fixture
def answer(monkeypatch):
    """Puts the command on a terminal, with these lines typed ahead."""

    def type_ahead(text):
        monkeypatch.setattr("sys.stdin", io.StringIO(text))
        monkeypatch.setattr("d4r_installer.cli.prompts.interactive", lambda: True)

    return type_ahead
