"""Off and on: the game has its own files, ours wait in `.d4r`, and nothing is copied."""

import shutil
from dataclasses import replace

import pytest

from d4r_base.userdirs import data_dir
from d4r_installer import transaction
from d4r_installer.transaction import (
    Adopt,
    NothingToUndo,
    Put,
    Remove,
    drift,
    edit,
    from_bytes,
    hash_file,
    read_receipt,
    survey,
)
from support.transactions import (
    HookedDisk,
    amend,
    dll,
    install,
    puts,
    stored,
    switch,
    transact,
    undo,
    uninstall,
)
from support.trees import read_tree, snapshot, write_tree

V1 = {"dxgi.dll": b"proxy 1", "d3d12core.dll": b"core 1", "mod/a.bin": b"same", "mod/b.bin": b"same"}
V2 = {"dxgi.dll": b"proxy 2", "libxess.dll": b"xess 2", "mod/b.bin": b"same", "new/c.bin": b"c"}


def visible(game):
    return {name: file for name, file in snapshot(game).items() if not name.startswith(".d4r")}


@pytest.fixture
def start(game):
    """The game as it began. It now has V1 and is off."""
    start = snapshot(game)
    install(game, V1)
    switch(game, True)
    return start


def test_off_gives_the_game_its_own_files_and_on_brings_the_very_same_files_back(game):
    start, written = snapshot(game), []
    install(game, {**V1, "libxess.dll": Remove(), "a.ini": edit(b"a=1", None, edited=False)})
    write_tree(game, {"a.ini": b"a=2"})
    installed, inodes = visible(game), [(game / name).stat().st_ino for name in read_tree(game)]
    disk = HookedDisk(lambda name, *arguments: name == "write" and written.append(arguments[0]))

    switch(game, True, disk=disk)
    assert (visible(game), read_receipt(game).off) == (start, True)
    assert not [name for name in snapshot(game / ".d4r") if "." in name]
    assert [(found.path, found.kind) for found in drift(game, read_receipt(game))] == [("a.ini", "edited")]
    assert switch(game, True).changed == 0

    switch(game, False, disk=disk)
    assert visible(game) == installed
    assert sorted((game / name).stat().st_ino for name in read_tree(game)) == sorted(inodes)
    assert not {path.parent.name for path in written} & {"stage", "off", "blobs"}
    assert [path.name for path in written if path.parent.name == "backups" and len(path.name) == 64] == []
    assert {path.stat().st_nlink for path in game.rglob("*") if path.is_file()} == {1}


def test_an_uninstall_while_off_can_be_undone(game, start):
    uninstall(game)
    assert snapshot(game) == start
    undo(game)
    assert (visible(game), read_receipt(game).off) == (start, True)
    switch(game, False)
    assert read_tree(game)["dxgi.dll"] == b"proxy 1"


def test_an_upgrade_while_off_stays_off(game, start):
    install(game, V2)
    assert (visible(game), drift(game, read_receipt(game))) == (start, [])
    assert switch(game, False).patched == ()
    assert read_tree(game) == {"Game.exe": b"game", "D3D12Core.dll": b"own core", **V2}
    for _ in range(3):
        undo(game)
    assert read_tree(game)["D3D12Core.dll"] == b"core 1"
    undo(game)
    assert snapshot(game) == start


@pytest.mark.parametrize("upgrade", [False, True])
@pytest.mark.parametrize("patch", ["replaces", "adds", "deletes"])
def test_a_patch_while_off_is_the_original_from_then_on(game, start, patch, upgrade):
    if patch == "deletes":
        (game / "D3D12Core.dll").unlink()
    else:
        write_tree(game, {"D3D12Core.dll" if patch == "replaces" else "DXGI.dll": dll(b"patch")})
    patched = visible(game)
    if upgrade:
        install(game, {**V1, "dxgi.dll": b"proxy 2", "d3d12core.dll": b"core 2"})
    assert len(switch(game, False).patched) == 1
    assert drift(game, read_receipt(game)) == []
    assert b"own core" in stored()
    undo(game)
    with pytest.raises(NothingToUndo):  # it would bring back what the patch replaced
        undo(game)
    switch(game, False)
    uninstall(game)
    assert snapshot(game) == patched


def test_a_patch_from_before_stays_in_the_game_while_off(game):
    install(game, V1)
    write_tree(game, {"D3D12Core.dll": dll(b"patch")})
    assert switch(game, True).kept == ("D3D12Core.dll",)
    switch(game, False)
    assert [found.path for found in drift(game, read_receipt(game))] == ["D3D12Core.dll"]
    uninstall(game)
    assert read_tree(game)["D3D12Core.dll"] == dll(b"patch")


def test_damage_while_off_does_not_replace_the_original(game, start):
    write_tree(game, {"D3D12Core.dll": b""})
    switch(game, False)
    uninstall(game)
    assert snapshot(game) == start


@pytest.mark.parametrize("then", ["on", "adopt", "uninstall"])
def test_a_release_that_is_unpacked_while_off_leaves_with_us(game, start, then):
    unpacked = {"dxgi.dll": dll(b"other"), "D3D12Core.dll": dll(b"other")}
    if then == "adopt":
        install(write_tree(game, unpacked), puts(unpacked, adopt=Adopt.ALWAYS))
        assert visible(game) == start
    else:
        write_tree(game, {"dxgi.dll": V1["dxgi.dll"], "D3D12Core.dll": V1["d3d12core.dll"]})
    if then == "on":
        switch(game, False)
    uninstall(game)
    assert snapshot(game) == start


def test_a_setting_changes_the_parked_file_and_not_the_players_own(game):
    start = snapshot(write_tree(game, {"a.ini": b"theirs"}))
    install(game, {"a.ini": edit(b"one", b"theirs", edited=False)})
    switch(game, True)
    assert transaction.file_of(game, transaction.read_receipt(game), "a.ini").read_bytes() == b"one"
    amend(game, {"a.ini": edit(b"two", b"one", edited=False)})
    assert visible(game) == start
    switch(game, False)
    assert read_tree(game)["a.ini"] == b"two"


def test_a_game_that_moves_to_another_machine_while_off_comes_on_there(game, start, tmp_path):
    shutil.rmtree(data_dir())
    moved = shutil.copytree(game, tmp_path / "moved")
    switch(moved, False)
    assert drift(moved, read_receipt(moved)) == []
    uninstall(moved)
    assert snapshot(moved) == start


def test_leftovers_go_when_switching_off_and_an_undo_brings_them_back(game):
    start = snapshot(game)
    install(game, V1)
    played = visible(write_tree(game, {"mod/play.log": b"log"}))
    also = {"mod/play.log": Remove(adopt=True)}
    transact(game, lambda opened: transaction.plan_switch(opened, True, also=also, label="off"))
    assert visible(game) == start
    opened = transaction.view_game(game)
    assert transaction.next_undo(opened).label == transaction.plan_undo(opened).label == "off"
    undo(game)
    assert visible(game) == played


def test_a_switch_reads_only_the_large_files_that_were_written_to_since(game, monkeypatch):
    large = {name: Put(replace(from_bytes(name.encode() * 9000), mtime=1.7e9)) for name in ("a.bin", "b.bin")}
    install(game, large)
    write_tree(game, patch := {"b.bin": b"patch" * 9000})
    read = []
    monkeypatch.setattr(survey, "hash_file", lambda path: read.append(path.name) or hash_file(path))
    assert switch(game, True).kept == ("b.bin",)
    switch(game, False)
    assert set(read) == {"b.bin"}
    assert read_tree(game).items() >= {"a.bin": b"a.bin" * 9000, **patch}.items()
