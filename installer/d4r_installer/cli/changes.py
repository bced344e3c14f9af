"""Puts the result of a change to a game into words, and into JSON."""

from collections import Counter
from collections.abc import Collection, Mapping

from d4r_installer.results import Result
from d4r_runtime.tools.console import Reply, warn

_PAST = {"add": "added", "replace": "replaced", "remove": "removed"}


def result_reply(
    result: Result, done: str, unchanged: str, dry_run: bool, shown: Collection[str] = ()
) -> Reply:
    """`shown` holds the lines that the player has already read."""
    for warning in result.warnings:
        if warning not in shown:
            warn(warning)
    lines = [line for line in result.summary if line not in shown]
    if dry_run:
        lines += [f"  {line.expandtabs()}" for line in plan_lines(result.actions)]
        lines.append(f"Dry run: {result.changed} to change. Nothing was written.")
    elif result.changed:
        lines.append(f"{done}: {count_line(result)}.")
        lines += [f"Backups are in {result.backup}."] if result.backup else []
    else:
        lines.append(f"{unchanged}: 0 changed.")
    data = {
        "game": str(result.folder),
        "changed": result.changed,
        "backup": str(result.backup) if result.backup else None,
        "files": dict(result.files),
        "actions": dict(result.actions),
        "dry_run": dry_run,
        "summary": result.summary,
        "warnings": result.warnings,
        "advice": result.advice,
    }
    return Reply("\n".join([*lines, *result.advice]), data)


def count_line(result: Result) -> str:
    counts = Counter(result.actions.values())
    detail = ", ".join(f"{counts[action]} {past}" for action, past in _PAST.items() if counts[action])
    return f"{result.changed} changed ({detail})"


def plan_lines(actions: Mapping[str, str]) -> list[str]:
    """A line for each file, but one for all that changes alike in a deep folder."""
    rows = Counter(
        (action, "/".join(path.split("/")[:2]) + "/" if path.count("/") > 2 else path)
        for path, action in sorted(actions.items())
    )
    return [
        f"{action}\t{path}" + (f" ({count} files)" if path.endswith("/") else "")
        for (action, path), count in rows.items()
    ]
