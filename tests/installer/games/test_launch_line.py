import os
import random
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from d4r_installer.games.launch.line import Unmergeable, parse
from d4r_installer.games.launch.merging import merge, unmerge, unmet
from d4r_installer.games.launch.needs import Needs, needed
from d4r_installer.games.locate import locate
from d4r_runtime.kinds import KINDS
from support.trees import write_tree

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
    'echo "%command%" | sed s/zzz/b/ | sh': f'export {OURS}; echo "%command%" | sed s/zzz/b/ | sh',
    "export B=2 && eval $(echo %command%)": f"export B=2 {OURS} && eval $(echo %command%)",
    "B=`echo 1 2` %command% 2>&1": f"B=`echo 1 2` {OURS} %command% 2>&1",
}


@pytest.mark.parametrize(("before", "after"), MERGES.items())
def test_only_the_missing_words_are_added(before, after):
    assert merge(before, NEEDS) == after
    assert merge(after, NEEDS) == after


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


BEFORE = [
    "",
    "cd /tmp && ",
    "export A=0; ",
    'export B=2 WINEDLLOVERRIDES="a=n" && ',
    "export A=1; unset A; ",
    "false && export A=1; ",
    "export A=1 | cat; ",
    "A=1; ",
    "WINEDLLOVERRIDES=a=n;",
    "true & ",
]
ASSIGNMENTS = [
    "A=0",
    "A=1",
    "B='x; y'",
    'C="\\""',
    "WINEDLLOVERRIDES=a=n",
    'WINEDLLOVERRIDES="version=;b,c=n,b"',
]
WRAPPERS = [
    "nice",
    "env",
    "env A=0",
    "env -u A",
    "env -uA",
    "env -i",
    "env -u B -i",
    "gamemoderun A=2",
    "skip A=1",
    "2>&1",
]
STARTS = [
    "%command%",
    "%COMMAND%",
    "%command% A=2 -x",
    "%command% 2>&1 | cat",
    "%command%; true",
    "exec %command%",
    "eval %command%",
    "sh -c '%command%'",
    "sh -c 'A=0 %command%'",
    """bash -c 'exec "${@/zzz/b}"' -- %command%""",
    """sh -c 'WINEDLLOVERRIDES=z=n "$@"' -- %command%""",
    """echo "%command%" | sed 's/zzz/b/' | sh""",
    "echo %command% | A=0 sh",
    "/bin/echo %command% > script; sh script",
    """eval "$(echo "%command%" | sed 's/zzz/b/')\"""",
    "eval `echo %command%`",
    'game="%command%"; $game',
    "if true; then %command%; fi",
    "{ %command%; }",
    "(%command%)",
    "true # %command%",
    "-windowed",
]
PROGRAMS = {
    "game": 'echo "seen|$A|$WINEDLLOVERRIDES"',
    "gamemoderun": 'exec env "$@"',
    "skip": 'shift; exec "$@"',
}


def seen_by_the_game(line, shell, folder):
    """Runs a line as Steam does. None if the game never starts."""
    line = line.replace("%COMMAND%", "%command%") if "%command%" in line.lower() else f"%command% {line}"
    ran = subprocess.run(
        [shell, "-c", line.replace("%command%", str(folder / "game"))],
        env={"PATH": f"{folder}:{os.defpath}"},
        cwd=folder,
        capture_output=True,
        text=True,
    )
    seen = [row.split("|")[1:] for row in ran.stdout.splitlines() if row.startswith("seen|")]
    return dict(zip(("A", "WINEDLLOVERRIDES"), seen[0], strict=True)) if seen else None


@pytest.mark.skipif(os.name == "nt", reason="needs a POSIX shell")
@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_a_merged_line_reaches_the_game_or_is_refused_and_our_words_come_out_again(shell, tmp_path):
    for program in write_tree(
        tmp_path, {name: f"#!/bin/sh\n{body}\n" for name, body in PROGRAMS.items()}
    ).iterdir():
        program.chmod(0o755)
    draw, reached = random.Random(shell), 0
    for start in STARTS * 12:
        words = draw.sample(ASSIGNMENTS, draw.choice([0, 0, 1, 2])) + draw.sample(
            WRAPPERS, draw.choice([0, 0, 1])
        )
        before = draw.choice(["", *draw.sample(BEFORE, 1)]) + " ".join([*words, start])
        try:
            after = merge(before, NEEDS)
        except Unmergeable:
            continue
        seen = seen_by_the_game(after, shell, tmp_path)
        if seen is None:
            assert seen_by_the_game(before, shell, tmp_path) is None, (before, after)
            continue
        reached += 1
        assert not unmet(NEEDS, seen), (before, after)
        assert merge(after, NEEDS) == after
        assert unmerge(after, before, after) == before
        if "WINEDLLOVERRIDES" not in before:  # else the lists were joined, and quoted anew
            assert unmerge(f"{after} -new", before, after) == f"{before} -new"
    assert reached > 80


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
