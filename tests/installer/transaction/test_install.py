"""Install, upgrade and uninstall, when nothing goes wrong."""

import os
from dataclasses import replace

import pytest

from d4r_installer import transaction
from d4r_installer.transaction import (
    Adopt,
    Content,
    Keep,
    Put,
    Remove,
    Restore,
    drift,
    edit,
    from_bytes,
    holds_edits,
    read_receipt,
)
from support.errors import refused
from support.transactions import HookedDisk, amend, dll, install, puts, stored, undo, uninstall
from support.trees import read_tree, snapshot, write_tree

V1 = {"dxgi.dll": b"proxy 1", "d3d12core.dll": b"core 1", "mod/deep/a.bin": b"a 1", "mod/b.bin": b"b"}
V2 = {"dxgi.dll": b"proxy 2", "mod/b.bin": b"b", "mod/c.bin": b"c", "libxess.dll": b"xess 2"}

posix = pytest.mark.skipif(os.name == "nt", reason="needs modes, links or two spellings of a name")


def undigested(data, reads):
    """Content like a zip member's, which notes each time that it is read."""

    def chunks():
        reads.append(data)
        yield data

    return Put(Content(chunks, len(data)))


def test_uninstall_after_an_upgrade_gives_back_bytes_spelling_modes_and_times(game):
    start = snapshot(game)
    first = install(game, V1)
    assert first.files == ("D3D12Core.dll", "dxgi.dll", "mod/b.bin", "mod/deep/a.bin")
    assert read_tree(game)["D3D12Core.dll"] == b"core 1"
    assert stored(first.backup) == {b"own core"}

    assert install(game, V2).changed == 5
    assert read_tree(game) == {"Game.exe": b"game", "D3D12Core.dll": b"own core", **V2}
    assert not (game / "mod/deep").exists()

    uninstall(game)
    assert snapshot(game) == start


def test_installing_the_same_again_writes_nothing(game):
    install(game, V1, {"release": (1, 2)})
    operations = []
    outcome = install(
        game, V1, {"release": (1, 2)}, disk=HookedDisk(lambda name, *_: operations.append(name))
    )
    assert (outcome.changed, outcome.backup, operations) == (0, None, ["sync_folders"])


def test_content_of_unknown_digest_is_read_once_per_run(game):
    reads = []
    wanted = {"new.bin": undigested(b"new", reads), "libxess.dll": undigested(b"longer than theirs", reads)}
    assert install(game, wanted).changed == len(reads) == 2
    assert read_receipt(game).entry("NEW.bin").digest == transaction.hash_bytes(b"new")
    assert install(game, wanted).changed == 0
    assert len(reads) == 4


def test_a_file_of_many_chunks_arrives_whole(game, tmp_path):
    data = bytes(range(251)) * 40_000
    install(
        game, {"large.bin": Put(transaction.from_file(write_tree(tmp_path, {"source": data}) / "source"))}
    )
    assert (game / "large.bin").read_bytes() == data


def test_content_of_the_same_size_still_replaces_a_file(game):
    assert install(game, {"libxess.dll": undigested(b"our xess", [])}).changed == 1
    assert read_tree(game)["libxess.dll"] == b"our xess"


@pytest.mark.parametrize(
    "lie", [{"digest": "0" * 64}, {"size": 2, "digest": None}, {"size": 9, "digest": None}]
)
def test_content_that_breaks_its_promise_changes_nothing(game, lie):
    start = snapshot(game)
    with pytest.raises(transaction.Damaged, match=r"bad\.bin"):
        install(game, {**V1, "bad.bin": Put(replace(from_bytes(b"data"), **lie))})
    assert snapshot(game) == start


@posix
def test_modes_and_times_are_kept_and_a_lost_execute_bit_comes_back(game):
    wanted = {"run.sh": Put(replace(from_bytes(b"#!", 0o755), mtime=1.7e9))}
    install(game, wanted)
    assert snapshot(game)["run.sh"] == (b"#!", 0o755, 17 * 10**17)
    (game / "run.sh").chmod(0o644)
    assert install(game, wanted).changed == 1
    assert snapshot(game)["run.sh"][1] == 0o755


def test_a_second_uninstall_spares_the_files_that_the_first_put_back(game):
    start = snapshot(game)
    install(game, V2)
    uninstall(game)
    assert uninstall(game).changed == 0
    assert snapshot(game) == start


def test_uninstall_in_an_untouched_game_changes_nothing(game):
    start = snapshot(write_tree(game, {"dxgi.dll": b"another mod"}))
    with transaction.open_game(game) as opened:
        plan = transaction.plan_uninstall(opened)
        assert plan.empty
        transaction.apply(plan)
    assert snapshot(game) == start


def test_uninstall_keeps_and_lists_what_the_player_put_in_our_folders(game):
    start = read_tree(game)
    install(game, V1)
    added = {"mod/notes.txt": b"notes", "mod/saves/1.sav": b"save", "winmm.dll": b"loader"}
    write_tree(game, added)
    assert uninstall(game).left == ("mod/notes.txt", "mod/saves")
    assert read_tree(game) == start | added
    assert not (game / "mod/deep").exists()


def test_an_empty_folder_of_the_games_own_stays(game):
    (game / "MOD").mkdir()
    start = snapshot(game)
    install(game, V1)
    assert "MOD/deep/a.bin" in read_tree(game)
    uninstall(game)
    assert snapshot(game) == start


def test_a_new_folder_gets_one_spelling(game):
    install(game, {"Mod/a": b"a", "mod/b": b"b"})
    assert {"Mod/a", "Mod/b"} <= read_tree(game).keys()


@posix
def test_undo_gives_back_both_spellings(game):
    start = snapshot(write_tree(game, {"d3d12core.dll": b"core 1"}))
    install(game, puts({"d3d12core.dll": b"core 1"}, adopt=Adopt.IF_EQUAL))
    undo(game)
    assert snapshot(game) == start


@posix
def test_of_two_spellings_one_remains_and_the_games_own_comes_back(game):
    start = snapshot(game)
    write_tree(game, {"d3d12core.dll": b"core 1"})  # unpacked by hand, beside the game's
    wanted = puts({"d3d12core.dll": b"core 1"}, adopt=Adopt.IF_EQUAL)
    assert install(game, wanted).files == ("D3D12Core.dll",)
    assert install(game, wanted).changed == 0
    assert read_receipt(game).entry("D3D12CORE.DLL").path == "d3d12core.dll"
    uninstall(game)
    assert snapshot(game) == start


def test_a_file_is_followed_when_its_letter_case_changes(game):
    start = snapshot(game)
    install(game, V1)
    (game / "dxgi.dll").rename(game / "DXGI.dll")
    assert drift(game, read_receipt(game)) == []
    uninstall(game)
    assert snapshot(game) == start


def test_an_identical_file_of_the_games_own_survives_uninstall_and_deletion(game):
    start = snapshot(game)
    assert install(game, {"libxess.dll": b"own xess"}).changed == 0
    (game / "libxess.dll").unlink()
    uninstall(game)
    assert snapshot(game) == start


def test_adopted_files_are_not_originals_and_uninstall_reports_them(game):
    start = snapshot(game)
    write_tree(game, {"mod/same": b"same", "mod/older": b"older"})
    wanted = puts({"mod/same": b"same", "libxess.dll": b"ours"}, adopt=Adopt.IF_EQUAL)
    outcome = install(game, wanted | puts({"mod/older": b"newer"}, adopt=Adopt.ALWAYS))
    assert outcome.files == ("libxess.dll", "mod/older")
    assert outcome.adopted == uninstall(game).adopted == ("mod/older", "mod/same")
    assert snapshot(game) == start


def test_a_patched_file_is_reported_and_left_by_uninstall(game):
    install(game, V2)
    write_tree(game, {"libxess.dll": dll(b"patch")})
    assert [(found.path, found.kind) for found in drift(game, read_receipt(game))] == [
        ("libxess.dll", "changed")
    ]
    assert uninstall(game).kept == ("libxess.dll",)
    assert read_tree(game)["libxess.dll"] == dll(b"patch")


def test_a_patched_file_becomes_the_original(game):
    install(game, V2)
    write_tree(game, {"libxess.dll": dll(b"patch")})
    assert install(game, V2).patched == ("libxess.dll",)
    uninstall(game)
    assert read_tree(game)["libxess.dll"] == dll(b"patch")


def test_a_corrupted_file_that_is_always_ours_does_not_become_the_original(game):
    start, wanted = snapshot(game), puts(V1, adopt=Adopt.ALWAYS)
    del wanted["d3d12core.dll"]
    install(game, wanted)
    write_tree(game, {"mod/b.bin": b"rot"})
    assert install(game, wanted).files == ("mod/b.bin",)
    uninstall(game)
    assert snapshot(game) == start


def test_a_renamed_game_file_comes_back(game):
    start = snapshot(game)
    moved = Put(transaction.from_file(game / "libxess.dll"))
    install(game, {"LibXess.dll": Remove(), "libxess.off": moved, "absent.dll": Remove()})
    assert read_tree(game)["libxess.off"] == b"own xess"
    assert not (game / "libxess.dll").exists()
    assert install(game, {"libxess.dll": Remove(), "libxess.off": Keep()}).changed == 0
    uninstall(game)
    assert snapshot(game) == start


def test_an_adopted_file_that_is_removed_comes_back_only_on_undo(game):
    start = snapshot(game)
    write_tree(game, {"stale.dll": b"from an older release"})
    install(game, {**V1, "stale.dll": Remove(adopt=True)})
    undo(game)
    assert "stale.dll" in read_tree(game)
    install(game, {**V1, "stale.dll": Remove(adopt=True)})
    uninstall(game)
    assert snapshot(game) == start


def test_drift_tells_missing_edited_and_returned_files_apart(game):
    install(game, {**V1, "libxess.dll": Remove(), "a.ini": edit(b"a=1", None, edited=False)})
    (game / "dxgi.dll").unlink()
    write_tree(game, {"a.ini": b"a=2", "libxess.dll": b"own xess"})
    kinds = {found.path: found.kind for found in drift(game, read_receipt(game))}
    assert kinds == {"a.ini": "edited", "dxgi.dll": "missing", "libxess.dll": "returned"}


def test_amend_touches_only_the_paths_named(game):
    install(game, V1, {"release": 1})
    assert amend(game, {"model.bin": b"model", "d3d12core.dll": Restore()}).changed == 2
    receipt = read_receipt(game)
    assert receipt.notes == {"release": 1}
    assert sorted(receipt.files) == ["dxgi.dll", "mod/b.bin", "mod/deep/a.bin", "model.bin"]
    assert read_tree(game)["D3D12Core.dll"] == b"own core"


def test_an_editable_file_goes_unless_it_holds_the_players_edits(game):
    install(
        game, {name: edit(b"a=1", None, edited=False) for name in ("option.ini", "by-hand.ini", "merged.ini")}
    )
    write_tree(game, {"by-hand.ini": b"a=2", "merged.ini": b"a=2"})
    amend(
        game,
        {"option.ini": edit(b"a=3", b"a=1", edited=False), "merged.ini": edit(b"a=2 b", b"a=2", edited=True)},
    )
    receipt, now = read_receipt(game), read_tree(game)
    assert {name for name in receipt.files if holds_edits(receipt, name, now[name])} == {
        "by-hand.ini",
        "merged.ini",
    }
    assert uninstall(game).kept == ("by-hand.ini", "merged.ini")
    assert not (game / "option.ini").exists()
    assert read_tree(game)["merged.ini"] == b"a=2 b"


def test_an_editable_file_that_changed_since_it_was_read_is_refused(game):
    write_tree(game, {"a.ini": b"a=2"})
    for read in (b"a=1", None):
        with pytest.raises(transaction.ConcurrentEdit, match=r"a\.ini"):
            install(game, {"a.ini": edit(b"a=3", read, edited=False)})
    assert read_tree(game)["a.ini"] == b"a=2"


@pytest.mark.parametrize("changing", [{}, {"dxgi.dll": b"proxy 2"}])
def test_the_entry_file_leaves_first_and_arrives_last(game, changing):
    install(game, V1)
    moves = []

    def note(operation, *paths):
        if operation == "move":
            moves.append({path.name for path in paths})

    outcome = install(game, V1 | changing | {"mod/b.bin": b"b 2", "z.bin": b"z"}, disk=HookedDisk(note))
    assert outcome.changed == 2 + len(changing)
    assert ["dxgi.dll" in names for names in moves] == [True, False, False, False, True]


def test_a_dry_run_predicts_the_outcome_and_writes_nowhere(game, home):
    start = snapshot(game)
    plan = transaction.plan_install(transaction.view_game(game), puts(V1), {})
    assert [change.action for change in plan.changes] == ["replace", "add", "add", "add"]
    with pytest.raises(ValueError, match="open_game"):
        transaction.apply(plan)
    assert (snapshot(game), snapshot(home)) == (start, {})
    assert transaction.preview(plan) == install(game, V1)


def test_several_transactions_can_share_one_lock_but_not_one_plan(game):
    with transaction.open_game(game) as opened:
        plan = transaction.plan_install(opened, puts(V1), {})
        transaction.apply(plan)
        transaction.apply(transaction.plan_amend(opened, puts({"model.bin": b"model"})))
        with pytest.raises(ValueError, match="once"):
            transaction.apply(plan)
        assert opened.receipt == read_receipt(game)


@pytest.mark.parametrize(("name", "obstacle"), [("Game.exe/a", "Game.exe"), ("saves", "Saves")])
def test_a_file_and_a_folder_cannot_trade_places(game, name, obstacle):
    start = snapshot(write_tree(game, {"Saves/1.sav": b"save"}))
    with refused("path.blocked") as error:
        install(game, {name: b"data"})
    assert obstacle in error.value.message
    assert snapshot(game) == start


@pytest.mark.parametrize("name", ["Game.exe", "gone"])
def test_only_a_folder_can_be_opened(game, name):
    with refused("game.no-folder"):
        install(game / name, V1)


@posix
@pytest.mark.parametrize(
    ("link", "target"), [("mod", "."), ("dxgi.dll", "precious"), (".d4r", "."), ("mod", "gone")]
)
def test_a_link_that_points_out_of_the_game_is_refused(game, tmp_path, link, target):
    write_tree(tmp_path / "outside", {"precious": b"precious"})
    (game / link).symlink_to(tmp_path / "outside" / target)
    start = snapshot(tmp_path)
    with refused("path.blocked"):
        install(game, V1)
    assert snapshot(tmp_path) == start


@posix
def test_uninstall_does_not_follow_a_link_made_since(game, tmp_path):
    install(game, V1)
    (game / "mod").rename(tmp_path / "outside")
    (game / "mod").symlink_to(tmp_path / "outside")
    assert uninstall(game).kept == ("mod/b.bin", "mod/deep/a.bin")
    assert read_tree(tmp_path / "outside") == {"b.bin": b"b", "deep/a.bin": b"a 1"}


@posix
def test_the_game_itself_may_be_reached_through_a_link(game, tmp_path):
    (tmp_path / "link").symlink_to(game)
    install(tmp_path / "link", V1)
    assert transaction.known_games() == [game]


def test_a_read_only_file_is_replaced_and_comes_back_read_only(game):
    (game / "libxess.dll").chmod(0o444)
    start = snapshot(game)
    assert install(game, V2).warnings == ()
    assert read_tree(game)["libxess.dll"] == b"xess 2"
    uninstall(game)
    assert snapshot(game) == start


def test_odd_folder_names_and_long_paths_work(tmp_path):
    folder = write_tree(tmp_path / "Go, Team! 100% & Söhne's (2) 游戏", {"Game.exe": b"game"})
    assert install(folder, {"/".join(["long" * 20] * 5): b"deep"}).changed == 1
    assert drift(folder, read_receipt(folder)) == []
    uninstall(folder)
    assert os.listdir(folder) == ["Game.exe"]
