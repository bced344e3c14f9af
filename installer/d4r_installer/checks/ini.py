"""Both INI files, as the game reads them."""

from collections.abc import Iterator

from d4r_installer.checks.finding import REPAIR, Finding, ok, problem
from d4r_installer.checks.inspection import Inspection
from d4r_installer.settings.editing import validate_settings
from d4r_runtime.config import as_utf8, encoding_fault, get_value


def contents(install: Inspection) -> Iterator[Finding]:
    for file in ("d4r", "optiscaler"):
        path = install.file_path(file)
        if not path.is_file():
            continue
        name = install.name_of(path)
        unreadable = encoding_fault(install.read(file) or b"")
        for issue in validate_settings(install, file):
            if issue.line is None and unreadable:
                yield problem(
                    "ini.encoding",
                    f"{name}: {issue.message}",
                    REPAIR if install.is_inside(path) else "Save it as UTF-8.",
                    name,
                )
            else:
                id = "ini.misread" if issue.severity == "problem" else "ini.doubtful"
                yield Finding(id, issue.severity, name, f"{issue.place(name)}: {issue.message}", issue.remedy)


def routing(install: Inspection) -> Iterator[Finding]:
    """OptiScaler's Save INI button can turn these keys back to auto."""
    if install.optiscaler_ini is None:
        return
    path = install.file_path("optiscaler")
    name, data = install.name_of(path), as_utf8(install.optiscaler_ini)
    for key, wanted in install.routing_faults.items():
        state = _state(get_value(data, key), wanted)
        remedy = REPAIR if install.is_inside(path) else f"Set it in {path}."
        yield problem("optiscaler.routing", f"{key} {state} in {name}, and d4r needs {wanted}.", remedy, name)
    if not install.routing_faults and not install.kind.addon:
        relative = ":" not in (get_value(data, "Libraries.NvngxPath") or "") and install.dialect == "shim"
        proviso = ", if the game starts in its own folder" if relative else ""
        yield ok("optiscaler.routed", f"OptiScaler hands DLSS to d4r{proviso}", name)


def _state(value: str | None, wanted: str) -> str:
    """What is wrong with a routing key. If its last line is right, an earlier one is not."""
    if value is None:
        return "is not set"
    return "is set twice" if value == wanted else f"is {value or 'empty'}"
