import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from d4r_installer.games.formats.documents import rewritten

WORDS = st.text("ab é:#'\"{,\\", min_size=1, max_size=4)
TABLES = st.recursive(
    st.dictionaries(WORDS, WORDS | st.integers(0, 9) | st.lists(WORDS, max_size=2), max_size=3),
    lambda inner: st.dictionaries(WORDS, inner, max_size=2),
    max_leaves=3,
)
FORMS = {
    "json": (json.dumps, json.loads),
    "indented json": (lambda value: json.dumps(value, indent="\t").replace("\n", "\r\n"), json.loads),
    "yaml": (yaml.safe_dump, yaml.safe_load),
}


@pytest.mark.parametrize(("dump", "load"), FORMS.values(), ids=FORMS)
@settings(max_examples=20)
@given(TABLES, WORDS)
def test_what_is_added_to_any_document_and_taken_out_again_leaves_every_byte(dump, load, table, value):
    document = json.loads(json.dumps({"one": table, "two": table}))
    saved = dump(document)
    wanted = {**document, "one": {**table, "new": {"key": value}}, "three": [value]}
    edited = rewritten(saved, wanted, load)
    assert load(edited) == wanted
    assert rewritten(edited, document, load) == saved
