"""Every error in the source says what it is and what to do next."""

import ast
from pathlib import Path

ROOT = Path(__file__).parents[1]
SOURCES = [
    path for part in ("base", "kernels", "runtime", "installer") for path in (ROOT / part).rglob("*.py")
]
WITHOUT_REMEDY = {"Cancelled", "Unmergeable"}  # the player's own wish, and a cause that a finding quotes


def test_every_error_is_made_with_an_id_and_a_remedy():
    nodes = [(path, node) for path in SOURCES for node in ast.walk(ast.parse(path.read_bytes()))]
    classes = {node.name: node for _, node in nodes if isinstance(node, ast.ClassDef) and node.bases}

    def lineage(name):
        return [classes[name], *lineage(ast.unparse(classes[name].bases[0]))] if name in classes else []

    made = 0
    for path, node in nodes:
        if not isinstance(node, ast.Call):
            continue
        *kinds, root = lineage(ast.unparse(node.func)) or [None]
        if not root or root.name != "D4rError":
            continue
        made += 1
        body = [ast.unparse(statement) for kind in kinds for statement in kind.body]
        given = {keyword.arg for keyword in node.keywords}
        if None in given or any(line.startswith("def __init__") for line in body):
            continue
        place = f"{path}:{node.lineno}"
        assert "id" in given or any(line.startswith("id = ") for line in body), place
        assert "remedy" in given or node.func.id in WITHOUT_REMEDY, place
    assert made > 300
