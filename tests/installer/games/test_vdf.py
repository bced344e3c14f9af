import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from d4r_installer.games.formats import binary_vdf as binary
from d4r_installer.games.formats import vdf
from d4r_installer.games.formats.vdf import MAX_DEPTH, VdfError
from support.launchers import binary_vdf, nested, text_vdf
from support.needs import reference_data

KEYS = st.text('abc 1/{}\\"é', max_size=3)
STRINGS = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=8) | st.text(
    '\\"nt/{ ', max_size=6
)
DOCUMENTS = st.dictionaries(
    KEYS, st.recursive(STRINGS, lambda inner: st.dictionaries(KEYS, inner), max_leaves=6), max_size=3
)
FORMS = pytest.mark.parametrize(
    ("codec", "write"), [(vdf, text_vdf), (binary, binary_vdf)], ids=["text", "binary"]
)
quick = settings(max_examples=50)


def as_dict(node):
    return {child.key: as_dict(child) if child.value is None else child.value for child in node.children}


@FORMS
@quick
@given(DOCUMENTS)
def test_any_document_is_read_as_it_was_written(codec, write, document):
    assert as_dict(codec.parse(write(document))) == document


@FORMS
@quick
@given(DOCUMENTS, STRINGS, STRINGS)
def test_a_value_that_is_added_changed_and_deleted_leaves_every_byte_as_it_was(
    codec, write, document, one, two
):
    data, keys = write({"top": document, "last": "x"}), ("TOP", "New")
    added = codec.put(data, keys, one)
    changed = codec.put(added, keys, two)
    assert as_dict(codec.parse(changed)) == {"top": {**document, "New": two}, "last": "x"}
    assert codec.put(changed, keys, one) == added
    assert codec.delete(changed, codec.parse(changed).find(*keys)) == data


@quick
@given(DOCUMENTS, st.lists(KEYS.filter(bool), min_size=1, max_size=3).map(tuple))
def test_passing_over_other_entries_finds_the_same_place(document, keys):
    data = text_vdf({"first": nested("k" * 15, document), **document})
    (quick, quick_missing), (whole, missing) = (vdf.parse(data, along).descend(keys) for along in (keys, ()))
    assert (quick.start, quick.end, quick.value, quick_missing) == (
        whole.start,
        whole.end,
        whole.value,
        missing,
    )


@FORMS
@quick
@given(st.integers(0, 60), st.integers(0, 5), st.binary(max_size=3))
def test_damage_gives_a_tree_or_a_located_error(codec, write, at, cut, junk):
    data = write({"apps": {"10": {"name": 'a "b"', "size": 7}, "20": {}}, "end": "1"})
    try:
        outcome = codec.parse(data[:at] + junk + data[at + cut :]).key
    except VdfError as error:
        outcome = str(error).split()[0]
    assert outcome in ("", "line", "byte")


@FORMS
def test_a_file_cut_short_is_refused(codec, write):
    data = write({"apps": {"10": {"name": "Demo", "size": 7}}})
    for size in range(1, len(data) - 1):
        with pytest.raises(VdfError):
            codec.parse(data[:size])


@FORMS
def test_nesting_is_limited(codec, write):
    assert codec.parse(write(nested("k" * MAX_DEPTH, {"v": "1"}))).text(*"k" * MAX_DEPTH, "v") == "1"
    with pytest.raises(VdfError, match=f"more than {MAX_DEPTH} deep"):
        codec.parse(write(nested("k" * (MAX_DEPTH + 1), {})))


@pytest.mark.parametrize(
    "data",
    [
        b'\xef\xbb\xbf"a"\r\n{\r\n\t"b"\t\t"1"\r\n}\r\n',
        b'// note "x" {\n"A" { "B" "1" } // end',
        b"a{b 1}",
        b'"a" [$LINUX] { "b" "1" [!$WIN32] }',
        b'"a" { "b" "1" "title" "\xff\xfe" }\n\0\0',
        b'"a" // {\n{ "b" "1" // }\n}',
    ],
)
def test_unusual_text_is_read_and_edited_without_loss(data):
    assert vdf.parse(data).text("a", "b") == "1"
    assert vdf.parse(data, ("a", "b")).text("a", "b") == "1"
    edited = vdf.put(data, ("a", "c", "d"), "2")
    assert vdf.parse(edited).text("a", "c", "d") == "2"
    assert vdf.delete(edited, vdf.parse(edited).find("a", "c")) == data


def test_new_blocks_follow_steams_layout_and_the_files_line_ends():
    data = text_vdf({"a": {"x": "1"}}).replace(b"\n", b"\r\n")
    wanted = text_vdf({"a": {"x": "1", "b": {"c": "2"}}}).replace(b"\n", b"\r\n")
    assert vdf.put(data, ("a", "b", "c"), "2") == wanted


def test_a_lone_backslash_in_a_path_is_kept():
    assert vdf.parse(rb'"path" "D:\Games\\Steam"').text("path") == r"D:\Games\Steam"


@FORMS
@pytest.mark.parametrize("keys", [("a",), ("a", "b", "c")])
def test_a_value_never_replaces_a_block_nor_a_block_a_value(codec, write, keys):
    with pytest.raises(VdfError):
        codec.put(write({"a": {"b": "1"}}), keys, "x")


@pytest.mark.parametrize(
    ("data", "cause"), [(b"\x05k\0", "unknown type"), (binary_vdf({"a": "b"}) + b"\x01", "after the end")]
)
def test_binary_bytes_that_are_not_understood_are_refused(data, cause):
    with pytest.raises(VdfError, match=cause):
        binary.parse(data)


def leaves(node, keys=()):
    for child in node.children:
        if child.value is None:
            yield from leaves(child, (*keys, child.key))
        else:
            yield (*keys, child.key), child


def test_every_captured_file_is_written_back_byte_for_byte():
    files = [file for file in reference_data("").glob("steam-*/**/*") if file.is_file()]
    files.remove(reference_data("steam-appmanifest/same-id-twice/d/appmanifest_570.acf"))  # not VDF at all
    assert len(files) > 30
    for file in files:
        codec, data = binary if file.parent.name == "steam-shortcuts" else vdf, file.read_bytes()
        strings = [leaf for leaf in leaves(codec.parse(data)) if codec is vdf or data[leaf[1].start] == 1]
        for keys, node in strings[:: 1 + len(strings) // 12]:
            changed = codec.put(data, keys, "changed")
            assert changed != data
            assert codec.put(changed, keys, node.value) == data, (file, keys)
