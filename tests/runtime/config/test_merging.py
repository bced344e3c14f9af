"""Three-way merges."""

from hypothesis import given
from hypothesis import strategies as st

from d4r_runtime.config import default_ini, get_value, merge, set_values, validate
from d4r_runtime.config.ini import Ini
from support.needs import reference_data
from support.packages import HIP_INI

BASE = b"[DLSS]\n; the network\nModel = K\n\n; the text\nShowWatermark = false\n"


def test_an_upgrade_keeps_the_players_value_and_comment_and_adds_the_new_key():
    theirs = BASE.replace(b"Model = K", b"; M is faster here\nModel = M ; really")
    new = BASE.replace(b"K\n", b"K\n\n; the highlights\nLinearLighting = half\n")
    assert merge(BASE, theirs, new) == theirs.replace(
        b"y\n", b"y\n\n; the highlights\nLinearLighting = half\n"
    )


def test_what_the_player_left_alone_follows_the_release():
    theirs = BASE.replace(b"= K", b"= M")
    new = BASE.replace(b"= K", b"= L").replace(b"false", b"true").replace(b"the text", b"NVIDIA's\n; text")
    assert merge(BASE, theirs, new) == new.replace(b"= L", b"= M")


def test_a_retired_key_goes_unless_the_player_changed_it():
    new = b"[DLSS]\n"
    assert merge(BASE, BASE.replace(b"= K", b"= M"), new) == b"[DLSS]\n; the network\nModel = M\n\n"


def test_a_key_that_the_player_repeated_is_theirs_in_every_line():
    theirs = BASE.replace(b"= K", b"= M") + b"Model = K\n"
    assert merge(BASE, theirs, BASE.replace(b"= K", b"= L")) == theirs


def test_a_key_that_the_player_removed_stays_away():
    theirs = set_values(BASE, {"DLSS.Model": None})
    assert merge(BASE, theirs, BASE + b"Other = 1\n") == theirs + b"Other = 1\n"


def test_a_new_section_arrives_in_the_players_line_ends():
    theirs = BASE.replace(b"\n", b"\r\n").rstrip()
    new = BASE + b"\n; about it\n[Engine]\n; use it\nEnabled = auto\n"
    assert merge(BASE, theirs, new) == new.replace(b"\n", b"\r\n")


def test_with_no_base_every_value_is_the_players():
    new = BASE.replace(b"= K", b"= L") + b"Other = 1\n"
    assert merge(None, BASE, new) == BASE + b"Other = 1\n"


def test_a_utf16_file_keeps_its_values():
    theirs = BASE.replace(b"= K", b"= M")
    assert merge(BASE, theirs.decode().encode("utf-16"), BASE) == theirs


def test_our_default_file_merges_into_the_other_dialect():
    merged = merge(default_ini(), set_values(default_ini(), {"DLSS.Model": "M"}), HIP_INI.encode())
    assert validate(merged, "hip") == []
    assert get_value(merged, "DLSS.Model") == "M"


NAMES = [f"{section}.{key}" for section in "AB" for key in "xyz"]
tables = st.dictionaries(st.sampled_from(NAMES), st.sampled_from("123"))


@given(tables, tables.filter(bool), tables)
def test_each_key_takes_the_side_that_changed_it(base, theirs, new):
    merged = merge(*(set_values(b"", table) for table in (base, theirs, new)))
    for name in NAMES:
        winner = new if theirs.get(name) == base.get(name) else theirs
        assert [line.value for line in Ini.parse(merged).occurrences(name)] == [*winner.get(name, "")]


def test_real_optiscaler_files_merge():
    folder = reference_data("optiscaler")
    base, new = ((folder / f"OptiScaler-{name}.ini").read_bytes() for name in ("2025-07", "0.9.4"))
    edit = {"Upscalers.Dx12Upscaler": "dlss"}
    merged = merge(base, set_values(base, edit), new)

    def settings(data):
        return sorted((line.identity, line.value) for line in Ini.parse(data).lines if line.identity)

    assert settings(merged) == settings(set_values(new, edit))
