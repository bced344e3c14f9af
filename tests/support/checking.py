"""Healthy installs, and what a check says of one after a test has broken it."""

import pytest

from d4r_installer.actions.runner import install_dependencies, perform
from d4r_installer.actions.table import REPAIR
from d4r_installer.checks import check_game
from d4r_installer.choices import Choices
from d4r_installer.desired.draft import Player
from d4r_installer.desired.options import Options
from d4r_installer.games.locate import as_game
from d4r_installer.transaction import read_receipt
from d4r_runtime.kinds import KINDS
from support.commands import make_game
from support.machines import plug_in
from support.packages import make_package
from support.vendor import Vendor


@pytest.fixture(name="vendor")
def quick_vendor(monkeypatch):
    """One that serves the NGX core as it is, so that no install waits for 7-Zip."""
    with Vendor(driver=False) as serving:
        monkeypatch.setenv("D4R_RELEASES_URL", serving.releases_url)
        monkeypatch.setenv("D4R_NIGHTLY_URL", serving.nightlies_url)
        yield serving


def installed(tmp_path, vendor, kind="L", game_files=(), options=(), name="Game", **package):
    """The folder of a game with a release installed, on a machine with a gfx1201."""
    plug_in("gfx1201")
    game = make_game(tmp_path / name, kind, game_files)
    release = make_package(
        tmp_path / f"{name}.zip", kind, vendor=vendor, **{"targets": ["gfx1201"], **package}
    )
    chosen = Options(**{"pins": vendor.pins_file(tmp_path), "runtime": False, **dict(options)})
    install_dependencies(game, release, chosen, consent=True)
    return game


def by_hand(tmp_path, vendor, kind="L", **package):
    """The same as a player makes it: the zip unpacked, and the DLLs put where they belong."""
    plug_in("gfx1201")
    host = {"OptiScaler.ini": b"[Plugins]\r\nLoadAsiPlugins=true\r\n"} if kind == "A" else {}
    game = make_game(tmp_path / "Game", kind, host)
    root = game / "plugins" if kind == "A" else game
    make_package(root, kind, vendor=vendor, **{"targets": ["gfx1201"], **package})
    for role in ("dlss", "dlssd", "ngx"):
        path = root / KINDS[kind].destinations[role]
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(vendor.dlls[role])
    return game


def repair(game, release=None, consent=False, **options):
    return perform(REPAIR, as_game(game), Options(release=release, **options), Player(consent))


def problems(game):
    return [finding for finding in check_game(game) if finding.severity == "problem"]


def new_findings(game, damage):
    """The problems and notes that `damage(game)` adds to a game that had no problem."""
    before = check_game(game)
    assert [finding for finding in before if finding.severity == "problem"] == []
    damage(game)
    return [finding for finding in check_game(game) if finding.severity != "ok" and finding not in before]


def read_choices(game):
    receipt = read_receipt(game)
    return Choices.from_notes(receipt.notes if receipt else None)
