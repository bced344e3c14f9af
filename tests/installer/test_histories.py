"""Random lives of a few games, through the real commands, with all that can happen to them in between.

D4R_TEST_HISTORIES=300 runs that many.
"""

import contextlib
import io
import itertools
import os
import random
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from d4r_base.userdirs import cache_dir, data_dir
from d4r_installer.cli import config, install
from d4r_installer.transaction import drift, hash_bytes, read_receipt
from d4r_installer.transaction.disk import PosixDisk
from support.machines import plug_in
from support.packages import package_files, write_package
from support.transactions import dll
from support.trees import contents, read_tree, write_tree

HANDS = 4
VERSIONS = ("0.1.3", "0.1.4", "0.1.5")
OWN = {
    "Game.exe": b"MZ the game",
    "data/level1.pak": b"level one",
    "D3D12Core.dll": dll(b"own core"),
    "OptiScaler/libxess.dll": dll(b"own XeSS"),
    **dict.fromkeys(("notes.txt", "OptiScaler/notes.txt", "d4r/notes.txt"), b"a stranger's"),
}
# Named as our own files would be, in the folders that we would use.
STRANGERS = dict.fromkeys(
    (
        *(f"{folder}/{hash_bytes(b'theirs')}" for folder in ("blobs", "sha256", "partial", "locks")),
        *(f"{folder}/0123456789abcdef" for folder in ("games", "pending", "logs")),
        *(f"releases/{digit * 16}/mod.zip" for digit in "012345"),
        *(f"models/{digit * 16}/weights" for digit in "012345678"),
        "store.lock",
    ),
    b"theirs",
)
WRECKS = (lambda data: b"", lambda data: data[: len(data) // 3], lambda data: bytes(len(data)))


@dataclass
class Game:
    folder: Path
    own: dict
    """What it must hold in the end."""
    in_store: bool = False
    """Whether the store has seen it as it is, at this place."""
    unzipped: bool = False
    """Whether it may hold a release that no command has seen. A second would hide the first."""

    @property
    def active(self):
        return (self.folder / "dxgi.dll").exists()


class History:
    def __init__(self, root, seed, vendor):
        self.root, self.chance, self.serial = root, random.Random(seed), itertools.count()
        self.releases = {version: release_files(version, vendor) for version in VERSIONS}
        self.games = [Game(write_tree(root / "games/first", OWN), dict(OWN))]
        self.cache, self.backups, self.flags = cache_dir(), data_dir() / "backups", []
        if seed % 2:
            self.cache, self.backups = root / "shared", root / "shared"
            self.flags = ["--backup-root", self.backups]
        for version, files in self.releases.items():
            vendor.publish(write_package(root / f"downloads/d4r-{version}.zip", files), version)
        self.invite_strangers()

    def invite_strangers(self):
        for folder in (self.cache, self.backups):
            write_tree(folder, STRANGERS)

    def run(self, game, *words, main=install.main):
        """Any refusal is fine here, but no crash, no false success and no way past anti-cheat."""
        was_active, out = game.active, io.StringIO()
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(out):
            code = main([str(word) for word in (game.folder, *words)])
        print(*(Path(word).name for word in map(str, words[:2])), "->", code, out.getvalue())
        assert code in (0, 1)
        assert "Unexpected" not in out.getvalue()
        if "EasyAntiCheat/EasyAntiCheat_x64.dll" in game.own:
            assert was_active or not game.active
        return code == 0

    def make_match(self, game, *words):
        if self.run(game, *words, "--yes", "--cache-root", self.cache, *self.flags):
            receipt = read_receipt(game.folder)
            assert [
                found for found in drift(game.folder, receipt) if found.kind != "edited" or found.damaged
            ] == []
            game.in_store, game.unzipped = True, False

    def install(self, game):
        release = self.root / f"downloads/d4r-{self.chance.choice(VERSIONS)}.zip"
        self.make_match(game, "--release", release, "--no-runtime")

    def repair(self, game):
        self.make_match(game, "--repair")

    def set(self, game):
        self.run(game, "set", "DLSS.Model", self.chance.choice("KML"), main=config.main)

    def switch(self, game):
        if not game.active:
            game.unzipped |= self.run(game, "--on")
        elif self.run(game, "--off"):
            assert differences(read_tree(game.folder), game.own) == []

    def undo(self, game):
        self.run(game, "--undo")
        game.unzipped = True

    def uninstall(self, game):
        assert self.run(game, "--uninstall", "--yes")
        folders = {str(Path(name).parent): None for name in game.own if "/" in name}
        assert differences(contents(game.folder), game.own | folders) == []
        game.unzipped = False

    def clean(self, _):
        assert (
            install.main(list(map(str, ("--clean", "--yes", "--cache-root", self.cache, *self.flags)))) == 0
        )

    def copy(self, game):
        if len(self.games) < 3:
            folder = shutil.copytree(game.folder, self.root / f"games/copy{next(self.serial)}")
            self.games.append(replace(game, folder=folder, own=dict(game.own), in_store=False))

    def move(self, game):
        game.folder, game.in_store = game.folder.rename(self.root / f"games/moved{next(self.serial)}"), False

    def delete_data(self, _):
        for folder in (data_dir(), self.backups):
            shutil.rmtree(folder, ignore_errors=True)
        for game in self.games:
            game.in_store = False
        self.invite_strangers()

    def delete_cache(self, game):
        shutil.rmtree(self.cache)
        self.delete_data(game) if self.cache == self.backups else self.invite_strangers()

    def delete_state(self, game):
        if game.in_store and game.active:
            shutil.rmtree(game.folder / ".d4r")
            self.chance.choice([self.uninstall, self.repair, self.set])(game)

    def damage(self, game):
        if game.active:
            ours = {name: data for name, data in read_tree(game.folder).items() if data != game.own.get(name)}
            name = self.chance.choice([name for name in sorted(ours) if "kernels/" not in name])
            print(name)
            write_tree(game.folder, {name: self.chance.choice(WRECKS)(ours[name])})

    def damage_state(self, game):
        if game.in_store and game.active:
            file = self.chance.choice(
                sorted(path for path in game.folder.glob(".d4r/**/*") if path.is_file())
            )
            file.write_bytes(self.chance.choice(WRECKS)(file.read_bytes()))
            self.chance.choice([self.uninstall, self.install])(game)

    def patch(self, game):
        name = self.chance.choice(["D3D12Core.dll", "OptiScaler/libxess.dll", "data/level1.pak"])
        game.own[name] = dll(b"patch %d" % next(self.serial))
        write_tree(game.folder, {name: game.own[name]})

    def play(self, game):
        if game.active:
            write_tree(game.folder, {"d4r/d4r_nvngx.log": b"d4r: started\n", "OptiScaler.log": b"started\n"})
            with (game.folder / "OptiScaler.ini").open("ab") as ini:
                ini.write(b"\r\n[Sharpness]\r\nSharpness=0.%d\r\n" % next(self.serial))

    def unzip(self, game):
        """As Windows would, whatever the case. A patch that we have not seen yet would be lost for good."""
        tree, files = read_tree(game.folder), self.releases[self.chance.choice(VERSIONS)]
        spelled = {name.lower(): name for name in tree}
        files = {spelled.get(name.lower(), name): data for name, data in files.items()}
        unseen = any(tree.get(name) == data for name, data in game.own.items() if name in files)
        if game.active and not (unseen or game.unzipped):
            game.unzipped = True
            write_package(game.folder, files)

    def add_anti_cheat(self, game):
        game.own["EasyAntiCheat/EasyAntiCheat_x64.dll"] = b"MZ"
        write_tree(game.folder, {"EasyAntiCheat/EasyAntiCheat_x64.dll": b"MZ"})


WEIGHTS = {
    History.install: 14,
    History.undo: 8,
    History.damage: 6,
    History.switch: 6,
    **dict.fromkeys((History.repair, History.set, History.patch, History.unzip), 4),
    **dict.fromkeys((History.uninstall, History.copy, History.move, History.play, History.delete_data), 3),
    **dict.fromkeys((History.clean, History.delete_cache, History.delete_state, History.damage_state), 2),
    History.add_anti_cheat: 2,
}


def steps_of(seed):
    """Four histories are dealt one shuffled deck, so between them they do everything."""
    deck = [step for step, weight in WEIGHTS.items() for _ in range(weight)]
    random.Random(seed // HANDS).shuffle(deck)
    return [History.install, *deck[seed % HANDS :: HANDS]]


def differences(found, expected):
    return sorted({name for name, _ in found.items() ^ expected.items()})


def release_files(version, vendor):
    """With libraries that are whole PE images, so that another version is not taken for damage."""
    options = {"vendor": vendor, "targets": ["gfx1101"]}
    plain = package_files("L", version, **options)
    images = {name: dll(data) for name, data in plain.items() if name.endswith(".dll")}
    return package_files("L", version, files=images | {f"d4r/licenses/{version}.txt": b"new"}, **options)


@pytest.mark.skipif(os.name == "nt", reason="a hundred commands")
@pytest.mark.parametrize("seed", range(int(os.environ.get("D4R_TEST_HISTORIES", HANDS))))
def test_after_any_history_each_game_is_as_it_began_but_for_its_patches(tmp_path, vendor, monkeypatch, seed):
    monkeypatch.setattr(PosixDisk, "_sync", lambda disk, path: None)
    monkeypatch.setattr("psutil.process_iter", lambda *_: [])
    plug_in("gfx1101")
    history = History(tmp_path, seed, vendor)
    for step in steps_of(seed):
        game = history.chance.choice(history.games)
        print(f"== {step.__name__} {game.folder.name}")
        step(history, game)
        for folder in (history.cache, history.backups):
            assert all((folder / name).read_bytes() == data for name, data in STRANGERS.items())
    for game in history.games:
        print(f"== at last {game.folder.name}")
        history.uninstall(game)
