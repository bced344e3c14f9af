import os
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from d4r_installer.games.launch.line import Unmergeable, parse
from d4r_installer.games.launch.merging import merge, unmerge, unmet
from d4r_installer.games.launch.needs import Needs, needed
from d4r_installer.games.locate import locate
from d4r_runtime.kinds import KINDS

NEEDS = Needs({"A": "1"}, ("version",))
OURS = 'A=1 WINEDLLOVERRIDES="version=n,b"'
MERGES = {
    "": f"{OURS} %command%",
    "-skip  -dx12": f"{OURS} %command% -skip  -dx12",
    "%COMMAND% A=2": f"{OURS} %COMMAND% A=2",
    "B='x y' gamemoderun %command%": f"B='x y' {OURS} gamemoderun %command%",
    'WINEDLLOVERRIDES="winmm=n,b" mangohud %command% -skip': (
        'WINEDLLOVERRIDES="winmm=n,b;version=n,b" A=1 mangohud %command% -skip'
    ),
    "A=0 WINEDLLOVERRIDES='a,Version.dll=b;' %command%": "A=1 WINEDLLOVERRIDES='a=b;version=n,b' %command%",
    "WINEDLLOVERRIDES=a=n A=1 WINEDLLOVERRIDES=b=n %command%": (
        'A=1 WINEDLLOVERRIDES="a=n;b=n;version=n,b" %command%'
    ),
    'A="1" WINEDLLOVERRIDES=version=n %command%': 'A="1" WINEDLLOVERRIDES=version=n %command%',
    'WINEDLLOVERRIDES="$MINE" %command%': 'WINEDLLOVERRIDES="$MINE;version=n,b" A=1 %command%',
    "A=1 true && %command%; true": f"A=1 true && {OURS} %command%; true",
    "export WINEDLLOVERRIDES=a=n; %command%": 'export WINEDLLOVERRIDES="a=n;version=n,b"; A=1 %command%',
    "nice env A=0 %command%": 'WINEDLLOVERRIDES="version=n,b" nice env A=1 %command%',
    "sh -c 'true; %command%'": f"{OURS} sh -c 'true; %command%'",
    "B=$(echo 1; echo 2) %command%": f"B=$(echo 1; echo 2) {OURS} %command%",
    'B="$(echo "1 2")" %command%': f'B="$(echo "1 2")" {OURS} %command%',
    "B=`echo 1 2` %command% 2>&1": f"B=`echo 1 2` {OURS} %command% 2>&1",
}


@pytest.mark.parametrize(("before", "after"), MERGES.items())
def test_only_the_missing_words_are_added(before, after):
    assert merge(before, NEEDS) == after
    assert merge(after, NEEDS) == after


@pytest.mark.skipif(os.name == "nt", reason="needs a POSIX shell")
@pytest.mark.parametrize(
    "line", [line for line in MERGES.values() if "mangohud" not in line and "moderun" not in line]
)
def test_a_real_shell_hands_the_game_what_it_needs(line, tmp_path):
    game = tmp_path / "game"
    game.write_text('#!/bin/sh\necho "$A"\necho "$WINEDLLOVERRIDES"\n')
    game.chmod(0o755)
    command = line.replace("%COMMAND%", "%command%").replace("%command%", str(game))
    value, overrides = subprocess.check_output(["sh", "-c", command], text=True).splitlines()
    assert not unmet(NEEDS, {"A": value, "WINEDLLOVERRIDES": overrides})


@pytest.mark.parametrize(
    "line",
    [
        'B="x %command%',
        "%command% || %command%",
        "sh -c 'WINEDLLOVERRIDES=a=n %command%'",
        "WINEDLLOVERRIDES='$a'\"$b\" %command%",
        "B=$(a $(b)) %command%",
    ],
)
def test_a_line_whose_meaning_could_change_is_not_edited(line):
    with pytest.raises(Unmergeable):
        merge(line, NEEDS)


@pytest.mark.parametrize(
    ("before", "edited", "left"),
    [
        ("", f"{OURS} %command% -new", "-new"),
        ("", f"B=2 {OURS} %command%", "B=2 %command%"),
        (
            "",
            'A=5 WINEDLLOVERRIDES="version=n,b;mine=n" %command%',
            'A=5 WINEDLLOVERRIDES="mine=n" %command%',
        ),
        ("A=1 %command%", f"{OURS} %command% -new", "A=1 %command% -new"),
        (
            "A='0' WINEDLLOVERRIDES=version=b %command%",
            f"{OURS} %command% -x",
            "A='0' WINEDLLOVERRIDES=\"version=b\" %command% -x",
        ),
        ("", "something else", "something else"),
    ],
)
def test_the_players_later_edits_survive_taking_our_words_out(before, edited, left):
    assert unmerge(edited, before, merge(before, NEEDS)) == left


WORDS = st.sampled_from(
    [
        "A=0",
        "A=1",
        "B='x; y'",
        'C="\\""',
        "WINEDLLOVERRIDES=a=n",
        'WINEDLLOVERRIDES="version=;b,c=n,b"',
        "env",
        "-x",
        ";",
        " ",
    ]
)


@settings(max_examples=150)
@given(st.lists(WORDS, max_size=5), st.lists(WORDS, max_size=2))
def test_any_merge_meets_the_needs_once_and_can_be_taken_out_after_an_edit(head, tail):
    before = " ".join([*head, "%command%", *tail])
    after = merge(before, NEEDS)
    assert not unmet(NEEDS, parse(after).variables())
    assert after.endswith(" ".join(["%command%", *tail]))
    assert after.count("%command%") == 1
    left = unmerge(after + " -new", before, after)
    assert left.endswith(" -new")
    assert (
        unmet(NEEDS, parse(left).variables()).variables == unmet(NEEDS, parse(before).variables()).variables
    )


@settings(max_examples=150)
@given(
    st.lists(st.sampled_from([*"\"'\\;=$()` Aa", "%command%", "WINEDLLOVERRIDES="]), max_size=9).map("".join)
)
def test_any_text_is_merged_rightly_or_refused(text):
    try:
        after = merge(text, NEEDS)
    except Unmergeable:
        return
    assert not unmet(NEEDS, parse(after).variables())


STANDARD = "PROTON_FORCE_NVAPI=1 DXVK_NVAPI_GPU_ARCH=AD100 %command%"
EXTERNAL = (
    "PROTON_ENABLE_NVAPI=1 DXVK_NVAPI_ALLOW_OTHER_DRIVERS=1 DXVK_NVAPI_GPU_ARCH=AD100 "
    "WINE_HIDE_AMD_GPU=0 %command%"
)


@pytest.mark.parametrize(
    ("kind", "options", "line"),
    [
        ("L", {"boots": True}, ""),
        ("L", {"boots": False}, STANDARD),
        ("L", {"boots": True, "spoof_gpu": False}, STANDARD),
        ("A", {"boots": False}, STANDARD),
        ("L", {"boots": False, "external_backend": True}, EXTERNAL),
        ("L", {"boots": True, "proxy": "WinMM.dll"}, 'WINEDLLOVERRIDES="winmm=n,b" %command%'),
        (
            "L",
            {"boots": True, "ray_reconstruction": True},
            'WINEDLLOVERRIDES="icuuc=n,b;icuin=n,b;icudt=n,b;d3d12=n,b;d3d12core=n,b" %command%',
        ),
        ("WN", {"boots": False, "proxy": "winmm.dll"}, ""),
    ],
)
def test_a_release_needs_only_its_own_words(tmp_path, kind, options, line):
    assert merge("", needed(locate(str(tmp_path)), KINDS[kind], **options)) == line


@pytest.mark.parametrize(
    ("proton", "overrides"),
    [("GE-Proton11-3", ("icuuc", "icuin")), ("proton_9", ("icuuc", "icuin")), ("GE-Proton11-10", ())],
)
def test_a_fix_for_an_old_proton_is_dropped_on_a_newer_one(steam, proton, overrides):
    steam.add_game(1091500, "Cyberpunk 2077")
    steam.set_proton(1091500, proton)
    assert needed(locate("cyberpunk"), KINDS["L"], boots=True).overrides == overrides


@pytest.mark.parametrize(("kind", "value", "count"), [("L", "1", 1), ("L", "0", 0), ("A", "1", 0)])
def test_protons_optiscaler_conflicts_only_with_a_release_that_brings_its_own(tmp_path, kind, value, count):
    needs = needed(locate(str(tmp_path)), KINDS[kind], boots=False)
    assert len(needs.clashes({"PROTON_USE_OPTISCALER": value})) == count
