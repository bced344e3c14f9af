"""The root d4r.ini and the docs' reference follow the option table. Run this file to write them again."""

from pathlib import Path

from d4r_runtime.config import default_ini, options_for
from d4r_runtime.config.option import SHIM

ROOT = Path(__file__).parents[3]
PAGE = ROOT / "docs" / "options.md"
MARK = "<!-- generated -->\n"


def row(option, dialect):
    packages = [tag for tag in option.packages if tag in SHIM]
    limits = [f"{', '.join(packages)} only"] if dialect == "shim" and len(packages) < len(SHIM) else []
    limits += ["new"] * option.recent
    meaning = option.help + (f" *({'; '.join(limits)})*" if limits else "")
    cells = [f"`{option.name}`", option.accepts, f"`{option.default}`", meaning]
    if dialect == "shim":
        cells.insert(3, f"`{option.variable}`" if option.variable else "")
    return f"| {' | '.join(cells)} |"


def generated_files():
    lines = []
    for dialect, heading, columns in (
        ("shim", "The Linux and Windows native packages", "Key Values Default Variable Meaning"),
        ("hip", "The Windows HIP package", "Key Values Default Meaning"),
    ):
        names = columns.split()
        lines += ["", f"## {heading}", "", f"| {' | '.join(names)} |", "|---" * len(names) + "|"]
        lines += [row(option, dialect) for option in options_for(dialect)]
    prose = PAGE.read_text(encoding="utf-8").partition(MARK)[0]
    return {PAGE: prose + MARK + "\n".join(lines) + "\n", ROOT / "d4r.ini": default_ini().decode()}


def test_the_generated_files_are_up_to_date():
    for path, text in generated_files().items():
        assert path.read_text(encoding="utf-8") == text, f"run `python {Path(__file__).relative_to(ROOT)}`"


if __name__ == "__main__":
    for path, text in generated_files().items():
        path.write_bytes(text.encode())
