"""The troubleshooting page lists exactly the ids that the checks can give."""

import ast
import re
from pathlib import Path

from d4r_installer import checks

PAGE = Path(__file__).parents[3] / "docs" / "troubleshooting.md"
ID = re.compile(r"[a-z0-9]+\.[a-z]+(?:-[a-z]+)*")
FILE_TYPES = (".dll", ".asi", ".txt", ".ini", ".json", ".log", ".hsaco", ".exe")


def test_every_id_is_documented_and_no_other():
    trees = [ast.parse(path.read_bytes()) for path in Path(checks.__file__).parent.glob("*.py")]
    texts = {str(node.value) for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Constant)}
    ids = {text for text in texts if ID.fullmatch(text) and not text.endswith(FILE_TYPES)}
    rows = PAGE.read_text(encoding="utf-8").partition("## Findings")[2].splitlines()
    documented = {id for row in rows if row.startswith("| `") for id in ID.findall(row.split("|")[1])}
    assert documented == ids
