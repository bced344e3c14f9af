"""Results, findings and lists, in words and as JSON."""

import textwrap
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from d4r_base.errors import D4rError
from d4r_base.wording import counted, first_few
from d4r_installer.actions.library import Overview, Turn
from d4r_installer.actions.runner import Result
from d4r_installer.actions.storage import Stored
from d4r_installer.checks import Finding, healthy
from d4r_installer.cli.prompts import as_runnable, with_hint
from d4r_installer.desired.release import LeftAlone
from d4r_installer.games.launch.edits import LaunchChange
from d4r_installer.sources.downloads.pin import megabytes
from d4r_installer.sources.releases.published import ReleaseRow
from d4r_runtime.tools.console import Reply, error_fields, explain, warn

if TYPE_CHECKING:
    from d4r_installer.actions.demo import Demo

_PAST = {"add": "added", "replace": "replaced", "remove": "removed"}
_SHOWN_OF_A_KIND = 5
_SHOWN_OF_A_SUMMARY = 20
_LINES_OF_NOTES = 12
_INDENT = " " * 9

INLINE, HEADING, UNNAMED = "{}: ", "{}:\n", ""
"""How a game's name leads its text among several. A text that starts with the name needs none."""


class GameReply(NamedTuple):
    """The reply about one game, and how it appears among several."""

    reply: Reply
    verdict: str = "done"  # what it counts as, if it is a success
    lead: str = INLINE


def change_verdict(changed: int, dry_run: bool = False) -> str:
    """The verdict for an action that changes files."""
    if not changed:
        return "with no file changed"
    return "to change" if dry_run else "changed"


def result_reply(
    result: Result, dry_run: bool, shown: Collection[str] = (), brief: bool = False
) -> GameReply:
    """`shown` holds the lines that the player has already read. `brief` leaves the summary to the JSON."""
    warnings = [*result.warnings, *(str(with_hint(error, result.folder)) for error in result.unmet)]
    for warning in warnings:
        if warning not in shown:
            warn(as_runnable(warning, result.folder))
    lines = _first([line for line in result.summary if line not in shown], _SHOWN_OF_A_SUMMARY)
    if brief and not dry_run:
        lines.clear()
    if dry_run:
        lines += [f"  {line.expandtabs()}" for line in plan_lines(result.actions)]
        lines.append(f"This dry run wrote nothing. A real run would say: {result.headline}")
    else:
        lines.append(f"{result.headline} {count_line(result)}".rstrip())
    data = {
        "game": str(result.folder),
        "result": result.headline,
        "changed": result.changed,
        "backup": str(result.backup) if result.backup else None,
        "files": dict(result.files),
        "actions": dict(result.actions),
        "dry_run": dry_run,
        "summary": result.summary,
        "warnings": warnings,
        "advice": result.advice,
        "waiting": _waiting_data([change for change in result.launch if change.state == "waiting"]),
    }
    reply = Reply("\n".join([*lines, *result.advice]), data, dry_run or result.ok)
    return GameReply(reply, change_verdict(result.changed, dry_run), INLINE if lines[1:] else UNNAMED)


def repair_reply(result: Result, dry_run: bool, shown: Collection[str]) -> GameReply:
    """A repair succeeds only if no problem is left."""
    (text, data, ok), verdict, _ = result_reply(result, dry_run, shown)
    data |= findings_reply(result.findings).data | {"repaired": result.summary}
    if not dry_run:
        problems = [found for found in result.findings if found.severity == "problem"]
        text += f"\n{findings_reply(problems).text}"
    return GameReply(Reply(text, data, ok), verdict, HEADING)


def findings_reply(findings: Sequence[Finding]) -> Reply:
    """A run of findings with one id and one remedy shares that remedy, and is cut short."""
    lines = []
    for (severity, id, remedy), run in groupby(
        findings, lambda found: (found.severity, found.id, found.remedy)
    ):
        tag = f" [{id}]" if severity == "problem" else ""
        messages = _first([found.message for found in run], _SHOWN_OF_A_KIND)
        lines += [f"{severity:<{len(_INDENT)}}{message}{tag}" for message in messages]
        if remedy:
            lines.append(f"{_INDENT}-> {remedy}")
    count = sum(found.severity == "problem" for found in findings)
    lines.append(f"{counted(count, 'problem')} found." if count else "No problems found.")
    return Reply("\n".join(lines), {"findings": [asdict(found) for found in findings]}, healthy(findings))


def games_reply(turns: Iterable[Turn[GameReply]], warnings: Sequence[str] = ()) -> Reply:
    """One result for each game, and a line that sums them up."""
    for warning in warnings:
        warn(warning)
    texts, results, tally = [], [], Counter[str]()
    for name, folder, outcome in turns:
        reply, verdict, lead = _error_reply(outcome, folder) if isinstance(outcome, Exception) else outcome
        tally[verdict if reply.ok or isinstance(outcome, Exception) else "with problems"] += 1
        texts.append((lead.format(name) + reply.text).replace("\n", "\n  "))
        results.append({"name": name, "path": str(folder), "ok": reply.ok, **reply.data})
    verdicts = ", ".join(f"{count} {verdict}" for verdict, count in tally.items())
    texts.append(f"{counted(len(results), 'game')}: {verdicts}." if results else "No game has d4r.")
    return Reply(
        "\n".join(texts), {"games": results, "warnings": warnings}, all(game["ok"] for game in results)
    )


def list_reply(games: Iterable[tuple[Overview, str | None]], warnings: Sequence[str]) -> Reply:
    """The games, each with the version that an update would bring, as a table."""
    for warning in warnings:
        warn(warning)
    rows, records = [("Game", "Launcher", "Id", "DLSS", "Anti-cheat", "d4r", "State", "Folder")], []
    for overview, update in games:
        game = overview.game
        dlss, anti_cheat = "yes" if game.dlss else "-", ", ".join(game.anti_cheat) or "-"
        version, state = overview.contents or "-", overview.state if overview.contents else "-"
        remarks = filter(None, (state, "held" if overview.held else "", update and f"{update} is out"))
        rows.append(
            (game.name, game.launcher, game.id, dlss, anti_cheat, version, ", ".join(remarks), str(game.root))
        )
        records.append(
            {
                "name": game.name,
                "launcher": game.launcher,
                "id": game.id,
                "path": str(game.root),
                "exe": game.exe and str(game.exe),
                "dlss": game.dlss,
                "anti_cheat": list(game.anti_cheat),
                "d4r": overview.contents,
                "state": overview.state,
                "held": overview.held,
                "update": update,
            }
        )
    text = table(rows) if records else "No launcher lists a game. Give d4r-install the game's folder."
    return Reply(text, {"games": records, "warnings": warnings})


def releases_reply(releases: Sequence[ReleaseRow]) -> Reply:
    """Each version, with the start of its notes."""
    blocks = []
    for release in releases:
        marks = filter(
            None, (release.date, "preview" if release.preview else "", "cached" if release.cached else "")
        )
        notes = [line for line in release.notes.splitlines() if line.strip()]
        shown = textwrap.indent(first_few(notes, _LINES_OF_NOTES, "\n"), "    ")
        blocks.append(f"{release.version}  {', '.join(marks)}\n{shown}".rstrip())
    blocks.append(
        "`d4r-install GAME --release VERSION` installs one." if releases else "No release is known."
    )
    return Reply("\n".join(blocks), {"releases": [release._asdict() for release in releases]})


def disk_use_reply(items: Sequence[Stored]) -> Reply:
    """What is stored and for whom, and how much of it could go."""
    total, spare = _total(items), _total([item for item in items if not item.needed])
    data = {"bytes": total, "freeable": spare, "items": _stored_records(items)}
    if not items:
        return Reply("d4r-suite stores nothing.", data)
    way_out = f"`d4r-install --clean` frees {megabytes(spare)}." if spare else "All of it is needed."
    return Reply(f"{_stored_table(items)}\nd4r-suite stores {megabytes(total)}. {way_out}", data)


def clean_reply(freed: Sequence[Stored], stored: Sequence[Stored], dry_run: bool) -> Reply:
    """What went, or in a dry run would go."""
    data = {
        "freed": _total(freed),
        "bytes": _total(stored),
        "items": _stored_records(freed),
        "dry_run": dry_run,
    }
    if not freed:
        return Reply("There is nothing to free.", data)
    verb = "A dry run, so nothing was deleted. It would free" if dry_run else "Freed"
    return Reply(f"{_stored_table(freed)}\n{verb} {megabytes(_total(freed))}.", data)


def with_waiting(reply: Reply, changes: Sequence[LaunchChange]) -> Reply:
    """A reply that ends with the edits to launch options that have yet to be made."""
    lines = [reply.text, *map(str, changes)]
    if changes:
        lines.append(as_runnable("Once that is possible, `d4r-install --apply-waiting` makes the change."))
    return reply._replace(
        text="\n".join(lines).strip(), data=reply.data | {"waiting": _waiting_data(changes)}
    )


def demo_reply(demo: "Demo") -> Reply:
    """What the demo did, and what it did not test."""
    installed, chosen, test, replay = demo.installed, demo.selection, demo.self_test, demo.replay
    [network] = test["presets"]
    options = ", ".join(f"{key} = {value}" for key, value in installed.values.items())
    verdict = "passed" if test["ok"] else f"FAILED: {' '.join(test['findings'])}"
    check = "no problems" if healthy(demo.findings) else f"\n{findings_reply(demo.findings).text}"
    untested = ["a GPU", "a real game", "a d4r release", "NVIDIA's downloads", "DLSS itself"]
    lines = [
        f"1. Installed {installed.changed} files into a scratch game, in one transaction: {installed.folder}",
        f"2. Wrote d4r.ini. Options: {options}",
        f"3. Checked the install: {check}",
        f"4. The deployed runtime selected its {chosen['mode']} kernels for {chosen['target']}",
        f"5. It ran {network['workload']}: {verdict}",
        f"   on {network.get('ran_on', 'nothing')}",
        f"6. It upscaled a picture with our small open model, not DLSS ({demo.upscale['engine']} stages):",
        f"   {demo.picture}",
        f"7. It ran {replay['frames']} frames through the temporal engine ({replay['engine']} stages),",
        f"   with {replay['model']}. The last is {replay['files'][-1]}",
        "",
        f"Not tested: {', '.join(untested)}.",
        "The kernels were selected but did not run. On a Radeon, `d4r-run selftest` runs them.",
        "Next: `d4r-install --list` shows your games, and `d4r-install NAME` installs d4r into one.",
    ]
    data = {
        "game": installed.folder,
        "changed": installed.changed,
        "findings": [asdict(found) for found in demo.findings],
        "selection": chosen,
        "self_test": test,
        "upscale": demo.upscale,
        "replay": replay,
        "picture": demo.picture,
        "not_tested": untested,
    }
    return Reply("\n".join(lines), data, ok=test["ok"] and healthy(demo.findings))


def count_line(result: Result) -> str:
    """Such as "Files: 2 added, 1 replaced.", or nothing."""
    counts = Counter(result.actions.values())
    detail = ", ".join(f"{counts[action]} {past}" for action, past in _PAST.items() if counts[action])
    return f"Files: {detail}." if detail else ""


def plan_lines(actions: Mapping[str, str]) -> list[str]:
    """A line for each file, but one for all that changes alike in a deep folder."""
    rows = Counter(
        (action, "/".join(path.split("/")[:2]) + "/" if path.count("/") > 2 else path)
        for path, action in sorted(actions.items())
    )
    return [
        f"{action}\t{path}" + (f" ({counted(count, 'file')})" if path.endswith("/") else "")
        for (action, path), count in rows.items()
    ]


def table(rows: Sequence[Sequence[str]]) -> str:
    """Columns that are as wide as their longest cell."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _error_reply(error: Exception, folder: Path) -> GameReply:
    if isinstance(error, LeftAlone):
        held = {"held": True} if error.id == "install.held" else {}
        data = {"changed": 0, "advice": [str(with_hint(error, folder))], **held}
        return GameReply(Reply(f"Left alone. {error.message}", data), "left alone")
    if isinstance(error, D4rError):
        error = with_hint(error, folder)
    message = explain(error)
    return GameReply(Reply(f"Failed: {message}", {"error": message, **error_fields(error)}, False), "failed")


def _waiting_data(changes: Sequence[LaunchChange]) -> list[dict[str, str]]:
    keys = ("game", "launcher", "line", "message", "remedy")
    return [{key: getattr(change, key) for key in keys} for change in changes]


def _first(lines: list[str], most: int) -> list[str]:
    hidden = len(lines) - most
    return [*lines[:most], f"And {hidden:,} more like these; --json lists them."] if hidden > 0 else lines


def _stored_table(items: Sequence[Stored]) -> str:
    rows = [("Size", "What", "Needed by")]
    for item in items:
        games = first_few([str(game) for game in item.games], 2)
        rows.append((megabytes(item.size), item.title, games or "-"))
    return table(rows)


def _stored_records(items: Sequence[Stored]) -> list[dict[str, object]]:
    return [
        {
            "title": item.title,
            "path": item.path,
            "bytes": item.size,
            "games": item.games,
            "needed": item.needed,
        }
        for item in items
    ]


def _total(items: Sequence[Stored]) -> int:
    return sum(item.size for item in items)
