"""A small game's life in six transactions, and what must hold wherever one of them is cut short."""

import os
from dataclasses import replace

from d4r_installer import transaction
from d4r_installer.transaction import Put, Remove, from_bytes
from d4r_installer.transaction.state import State
from d4r_installer.transaction.store import Store, last_receipt
from support import transactions
from support.trees import snapshot, write_tree

ENTRY = "dxgi.dll"


def _put(data, **flags):
    return Put(replace(from_bytes(data), mtime=1.7e9), **flags)


FIRST = {
    ENTRY: _put(b"proxy", entry=True),
    "core.dll": _put(b"core 1"),
    "mod/sub/a.bin": _put(b"first a"),
    "clash.dll": Remove(),
}
SECOND = {ENTRY: FIRST[ENTRY], "core.dll": _put(b"core 2"), "mod/b.bin": _put(b"second b")}

STEPS = {
    "install": lambda folder, **options: transactions.install(folder, FIRST, {"release": 1}, **options),
    "upgrade": lambda folder, **options: transactions.install(folder, SECOND, {"release": 2}, **options),
    "undo": transactions.undo,
    "off": lambda folder, **options: transactions.switch(folder, True, **options),
    "on": lambda folder, **options: transactions.switch(folder, False, **options),
    "uninstall": transactions.uninstall,
}


def make_game(root):
    write_tree(root / "game", {"Core.dll": b"own core", "clash.dll": b"own clash"})
    for path in (root / "game").iterdir():
        os.utime(path, (1.6e9, 1.6e9))


def run_step(root, step, **options):
    return STEPS[step](root / "game", store=root / "data" / "store", **options)


def steps_before(step):
    return list(STEPS)[: list(STEPS).index(step)]


def game_files(root):
    return {name: file for name, file in snapshot(root / "game").items() if not name.startswith(".d4r")}


def observe(root):
    """The game's files, the notes of its receipt, and the files that are parked."""
    receipt = transaction.read_receipt(root / "game")
    return game_files(root), receipt and receipt.notes, snapshot(root / "game/.d4r/off")


def recover_and_judge(root, sides, disk):
    """Recover, check every promise, and return the name of the one of `sides` that the game is in."""
    game, store = root / "game", Store(root / "data" / "store", disk)
    files = {name: file for name, file in game_files(root).items() if file}
    if ENTRY in files:
        whole = [{name: file for name, file in tree.items() if file} for tree, *_ in sides.values()]
        assert files in whole, "a game started now would load a mix"

    recovery = transactions.recover(game, store.root, disk)
    assert not (recovery and (recovery.remarks() or recovery.action == "repaired")), recovery
    found = observe(root)
    assert found in sides.values(), "neither old nor new"

    receipt = transaction.read_receipt(game)
    assert not list(store.root.glob("pending/*")), "a claim would never be released"
    installed = [claim.folder for _, claim in store.claims() if not claim.closed]
    assert installed == ([str(game)] if receipt else []), "the store is wrong about what is installed"
    assert set(os.listdir(store.blobs) if store.blobs.exists() else ()) <= store.made(), (
        "a blob would stay for ever"
    )
    if receipt:
        folder = "off" if receipt.off else "backups"
        assert set(os.listdir(game / ".d4r")) == {f"receipt-{receipt.sequence}", "receipt-copy", folder}
        assert State(game).read_copy() == receipt == last_receipt(game, store.root), "a copy is out of date"
        assert receipt.backups() <= set(map(transaction.hash_bytes, transactions.stored(store.root)))
        assert receipt.travelling.keys() == set(map(transaction.hash_bytes, transactions.carried(game)))
    else:
        assert not (game / ".d4r").exists()
    return next(side for side, expected in sides.items() if found == expected)
