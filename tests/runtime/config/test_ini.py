"""The editor: the game's grammar, and edits that disturb nothing else."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from d4r_base.errors import UsageError
from d4r_runtime.config import as_utf8, encoding_fault, get_value, set_values
from d4r_runtime.config.ini import Ini
from support.errors import refused
from support.needs import reference_data

PIECES = [
    *(b"[A]", b"[a", b"[B] x", b"[Env]", b"Key", b"key", b"Other", b"=", b" = ", b"1", b"x y"),
    *(b" ", b"\t", b";", b" ; note", b"#", b"\n", b"\n", b"\r\n", b"\r", b"\xef\xbb\xbf", b"\xff", b"\0"),
    *(b"\n[A]\n", b"\nKey=1\n", b"\nKey = ", b"\nOther = 2 ; c\r\n", b"\n; Key = 0\n"),
]
files = st.lists(st.sampled_from(PIECES), max_size=30).map(b"".join) | st.binary(max_size=200)
values = st.text("ab1 ;#=[]\\/é\t", max_size=8)


def others(data):
    """The lines that are not A.Key, without their endings."""
    lines = Ini.parse(data).lines
    return [line.text.rstrip("\r\n") for line in lines if line.identity != ("a", "key")]


@given(files)
def test_parse_then_write_is_the_identity(data):
    assert bytes(Ini.parse(data)) == data


@given(files, values)
def test_set_then_get_returns_the_value_and_changes_nothing_else(data, value):
    try:
        edited = set_values(data, {"A.Key": value})
    except UsageError:
        assert get_value(f"[A]\nKey = {value}".encode(), "A.Key") != value
        return
    before, after = Ini.parse(data), Ini.parse(edited)
    assert {line.value for line in after.occurrences("A.Key")} == {value}
    assert after.bom == before.bom
    if old := before.occurrences("A.Key"):
        assert [line.comment for line in after.occurrences("A.Key")] == [line.comment for line in old]
        assert [line for line in after.lines if line.identity != ("a", "key")] == [
            line for line in before.lines if line.identity != ("a", "key")
        ]
    else:
        kept = len(before.lines)
        assert others(edited)[:kept] == others(data)
        assert others(edited)[kept:] in ([], ["[A]"], ["", "[A]"])


@given(files)
def test_unset_removes_every_line_of_the_key_and_no_other_setting(data):
    edited = set_values(data, {"A.Key": None})
    assert get_value(edited, "A.Key") is None
    assert [line for line in Ini.parse(edited).lines if line.role == "entry"] == [
        line for line in Ini.parse(data).lines if line.role == "entry" and line.identity != ("a", "key")
    ]


@pytest.mark.parametrize(
    ("data", "value"),
    [
        (b"\xef\xbb\xbf[A]\r\nKey = K\r\n", "K"),
        (b"  [ a ] ignored\n\tKEY\t=\tK\t", "K"),
        (b"[A\nKey=K", "K"),
        (b"[A]\nKey = K ; note", "K"),
        (b"[A]\nKey = K\t# note", "K"),
        (b"[A]\nKey = a;b", "a;b"),
        (b"[A]\nKey = C:\\x#1", "C:\\x#1"),
        (b"[A]\nKey = ; note", ""),
        (b"[A]\nKey=;x", ";x"),
        (b"[A]\nKey = a=b", "a=b"),
        (b'[A]\nKey = "K"', '"K"'),
        (b"[A]\nKey = 1\n[B]\n[A]\nKey = 2", "2"),
        (b"[A]\nKey: K", None),
        (b"Key = K\n[A]", None),
        (b"[A]\n ; Key = K", None),
        (b"[A]\rKey = K\r", None),
        ("[A]\n\u212aey = K".encode(), None),  # the Kelvin sign folds to k in Unicode, but not in ASCII
        ("[A]\nKey = K".encode("utf-16"), None),
    ],
)
def test_reads_by_the_games_grammar(data, value):
    assert get_value(data, "A.Key") == value


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"\xef\xbb\xbf[a]\r\n key\t=  K  ; caf\xe9\r\n", b"\xef\xbb\xbf[a]\r\n key\t=  M  ; caf\xe9\r\n"),
        (b"[A]\nKey = 1\n[B]\nKey = 1\n[A]\nKey = 2", b"[A]\nKey = M\n[B]\nKey = 1\n[A]\nKey = M"),
        (b"[A]\nKey = ; note\n", b"[A]\nKey = M ; note\n"),
        (b"[A]\r\nKey =\r\n", b"[A]\r\nKey = M\r\n"),
        (b"[A]\r\nX=1\r\n\r\n; on B\r\n[B]\r\n", b"[A]\r\nX=1\r\nKey=M\r\n\r\n; on B\r\n[B]\r\n"),
        (b"[A]\n; Key = K\nX = 1\n", b"[A]\n; Key = K\nKey = M\nX = 1\n"),
        (b"[A]\n[B]\n[A]\nX = 1\n", b"[A]\nKey = M\n[B]\n[A]\nX = 1\n"),
        (b"[B]\r\nX = 1", b"[B]\r\nX = 1\r\n\r\n[A]\r\nKey = M\r\n"),
        (b"", b"[A]\nKey = M\n"),
    ],
)
def test_an_edit_keeps_the_files_style(before, after):
    assert set_values(before, {"A.Key": "M"}) == after


def test_unset_keeps_an_inline_comment():
    assert set_values(b"[A]\nKey = 1 ; why\nX = 2\n", {"a.key": None}) == b"[A]\n; why\nX = 2\n"


def test_env_names_keep_their_case():
    assert set_values(b"[env]\nabc = 1\n", {"Env.ABC": "2"}) == b"[env]\nabc = 1\nABC = 2\n"


@pytest.mark.parametrize("value", ["a\n[B]", "a\rb", "a ;b", "a\t#b", ";a", " a", "a\0", "\udcff"])
def test_a_value_that_would_not_read_back_is_refused(value):
    with refused("setting.unwritable", kind=UsageError):
        set_values(b"", {"A.Key": value})


@pytest.mark.parametrize("name", ["Key", ".Key", "A.", "A].Key", "A.Key=1", "A.;Key", "A.K\ney", "A. Key"])
def test_a_name_that_would_not_read_back_is_refused(name):
    with refused("setting.bad-name", r"Section\.Key", kind=UsageError):
        set_values(b"", {name: "1"})


TEXT = "; é\n[A]\nKey = K\n"


@pytest.mark.parametrize(
    "data",
    [
        *(TEXT.encode(name) for name in ("utf-16", "utf-16-le", "utf-16-be", "utf-32")),
        b"\xfe\xff" + TEXT.encode("utf-16-be"),
        TEXT.replace("\n", "\r").encode(),
    ],
)
def test_an_unreadable_file_is_recognised_and_converted(data):
    assert encoding_fault(data)
    assert as_utf8(data) == TEXT.encode()


@given(files)
def test_conversion_touches_only_files_with_a_fault(data):
    assert (as_utf8(data) != data) == bool(encoding_fault(data))


@pytest.mark.parametrize("name", ["OptiScaler-0.9.4.ini", "OptiScaler-2025-07.ini"])
def test_one_value_changes_in_a_real_optiscaler_file(name):
    data = (reference_data("optiscaler") / name).read_bytes()
    edited = set_values(data, {"upscalers.dx12upscaler": "dlss"})
    assert edited == data.replace(b"Dx12Upscaler=auto", b"Dx12Upscaler=dlss") != data
