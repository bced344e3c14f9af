import ntpath
import posixpath

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from d4r_installer.transaction import BadPath, GamePath, game_paths

REFUSED = {
    "not a relative": ["/etc/passwd", "C:\\Windows\\a.dll", "c:a", "\\\\server\\share"],
    "leads out": ["..", "a/../../b", "a\\..\\b"],
    "empty part": ["", "a//b", "./a", "a/"],
    "Windows forbids": ["a.dll:stream", "a?", "a\0b", "a\n", "\udcff"],
    "dot or a space": ["a.", "a /b", "..."],
    "device": ["nul", "d/COM1.txt", "Aux .dll", "lpt²", "CONIN$/a"],
    "own folder": [".d4r", ".D4R/journal"],
    "longer than": ["é" * 128, "abcdefghi" * 20 + "/b" * 500],
    "deep": ["a/" * 32 + "a"],
}


@pytest.mark.parametrize(
    ("name", "reason"), [(name, why) for why, names in REFUSED.items() for name in names], ids=ascii
)
def test_an_unsafe_name_is_refused_with_its_reason(name, reason):
    with pytest.raises(BadPath, match=reason):
        GamePath(name)


@pytest.mark.parametrize(
    "name", ["null.dll", "com10", "a/.d4r", ".hidden", "a..b", "Söhne's (2) 游戏/a b"], ids=ascii
)
def test_an_ordinary_name_is_kept_whichever_slash_it_uses(name):
    assert GamePath(name) == GamePath(name.replace("/", "\\")) == name


@pytest.mark.parametrize("names", [["a/B.dll", "A\\b.DLL"], ["d4r", "D4R/a/b"], ["d4r/a", "D4R"]])
def test_names_that_cannot_exist_side_by_side_are_refused(names):
    with pytest.raises(BadPath):
        game_paths(names)


@settings(max_examples=300)
@given(st.lists(st.sampled_from(["a", "B", ".", "..", "/", "\\", ":", " ", "c:"]), max_size=8).map("".join))
def test_an_accepted_name_stays_inside_on_both_systems(name):
    try:
        path = GamePath(name)
    except BadPath:
        return
    assert posixpath.normpath(posixpath.join("/game", path)) == f"/game/{path}"
    assert ntpath.normpath(ntpath.join("D:\\game", path)) == "D:\\game\\" + path.replace("/", "\\")
