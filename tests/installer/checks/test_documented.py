"""The manual's table of findings follows the registry. Run this file to write it again."""

import ast
from pathlib import Path

from d4r_installer import checks
from d4r_installer.checks.findings import RULES, manual

PAGE = Path(__file__).parents[3] / "docs" / "troubleshooting.md"
MARK = "<!-- generated -->\n"


def generated_page():
    return PAGE.read_text(encoding="utf-8").partition(MARK)[0] + MARK + "\n" + manual()


def test_the_page_is_up_to_date():
    assert PAGE.read_text(encoding="utf-8") == generated_page(), f"run `python {__file__}`"


def test_the_checks_give_every_registered_id_and_no_other():
    paths = [path for path in Path(checks.__file__).parent.glob("*.py") if path.name != "findings.py"]
    nodes = [node for path in paths for node in ast.walk(ast.parse(path.read_bytes()))]
    calls = [
        node for node in nodes if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "finding"
    ]
    given = {call.args[0].value for call in calls if isinstance(call.args[0], ast.Constant)}
    named = {node.value for node in nodes if isinstance(node, ast.Constant)}
    assert given <= {rule.id for rules in RULES.values() for rule in rules} <= named


if __name__ == "__main__":
    PAGE.write_bytes(generated_page().encode())
