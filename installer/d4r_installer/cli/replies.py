"""Results, findings and lists, in words and as JSON."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict
from itertools import groupby
from typing import TYPE_CHECKING

from d4r_base.errors import D4rError
from d4r_base.wording import counted
from d4r_installer.actions.library import Overview, Turn, update_for
from d4r_installer.actions.runner import Result
from d4r_installer.checks import Finding, healthy
from d4r_installer.cli.prompts import as_typed, with_hint
from d4r_installer.desired.options import Options
from d4r_installer.desired.release import LeftAlone
from d4r_installer.games.launch.edits import LaunchChange
from d4r_runtime.tools.console import Reply, error_fields, explain, warn

if TYPE_CHECKING:
    from d4r_installer.actions.demo import Demo

_PAST = {"add": "added", "replace": "replaced", "remove": "removed"}
_SHOWN_OF_A_KIND = 5
_SHOWN_OF_A_SUMMARY = 20
_INDENT = " " * 9


def result_reply(result: Result, dry_run: bool, shown: Collection[str] = (), brief: bool = False) -> Reply:
    """`shown` holds the lines that the player has already read. `brief` leaves the summary to the JSON."""
    warnings = [*result.warnings, *(str(with_hint(error, result.folder)) for error in result.unmet)]
    for warning in warnings:
        if warning not in shown:
            warn(as_typed(warning, result.folder))
    lines = _first([line for line in result.summary if line not in shown], _SHOWN_OF_A_SUMMARY)
    if brief and not dry_run:
        lines.clear()
    if dry_run:
        lines += [f"  {line.expandtabs()}" for line in plan_lines(result.actions)]
        lines.append(f"{result.headline} That was a dry run, and nothing was written.")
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
    return Reply("\n".join([*lines, *result.advice]), data, dry_run or result.ok)


def repair_reply(result: Result, dry_run: bool, shown: Collection[str]) -> Reply:
    """A repair succeeds only if no problem is left."""
    reply, left = result_reply(result, dry_run, shown), findings_reply(result.findings)
    data = reply.data | left.data | {"repaired": result.summary}
    problems = findings_reply([found for found in result.findings if found.severity == "problem"])
    if dry_run:
        return Reply(reply.text, data)
    return Reply(f"{reply.text}\n{problems.text}", data, result.ok)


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


def games_reply(turns: Iterable[Turn[Reply]], warnings: Sequence[str] = ()) -> Reply:
    """One result for each game, and a line that sums them up."""
    for warning in warnings:
        warn(warning)
    texts, results, tally = [], [], Counter[str]()
    for name, folder, outcome in turns:
        if isinstance(outcome, LeftAlone):
            held = {"held": True} if outcome.id == "install.held" else {}
            advice = [str(with_hint(outcome, folder))]
            reply = Reply(f"Left alone. {outcome.message}", {"changed": 0, "advice": advice, **held})
            tally["left alone"] += 1
        elif isinstance(outcome, Exception):
            error = with_hint(outcome, folder) if isinstance(outcome, D4rError) else outcome
            message = explain(error)
            reply = Reply(f"Failed: {message}", {"error": message, **error_fields(error)}, ok=False)
            tally["failed"] += 1
        else:
            reply = outcome
            tally[_verdict(reply)] += 1
        text = reply.text if reply.text.startswith(f"{name}: ") else f"{name}: {reply.text}"
        if "findings" in reply.data or "settings" in reply.data:
            text = f"{name}:\n{reply.text}"
        texts.append(text.replace("\n", "\n  "))
        results.append({"name": name, "path": str(folder), "ok": reply.ok, **reply.data})
    verdicts = ", ".join(f"{count} {verdict}" for verdict, count in tally.items())
    texts.append(f"{counted(len(results), 'game')}: {verdicts}." if results else "No game has d4r.")
    return Reply(
        "\n".join(texts), {"games": results, "warnings": warnings}, all(game["ok"] for game in results)
    )


def list_reply(overviews: Sequence[Overview], warnings: Sequence[str], options: Options) -> Reply:
    """The games, as a table."""
    for warning in warnings:
        warn(warning)
    rows, records = [("Game", "Launcher", "Id", "DLSS", "Anti-cheat", "d4r", "State", "Folder")], []
    for overview in overviews:
        game = overview.game
        dlss, anti_cheat = "yes" if game.dlss else "-", ", ".join(game.anti_cheat) or "-"
        update = update_for(overview, options)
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


def with_waiting(reply: Reply, changes: Sequence[LaunchChange]) -> Reply:
    """A reply that ends with the edits to launch options that have yet to be made."""
    lines = [reply.text, *map(str, changes), *_how_to_apply(changes)]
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


def _waiting_data(changes: Sequence[LaunchChange]) -> list[dict[str, str]]:
    keys = ("game", "launcher", "line", "message", "remedy")
    return [{key: getattr(change, key) for key in keys} for change in changes]


def _how_to_apply(changes: Sequence[LaunchChange]) -> list[str]:
    return [as_typed("`d4r-install --apply-waiting` makes what waits.")] if changes else []


def _verdict(reply: Reply) -> str:
    if not reply.ok:
        return "with problems"
    if "changed" not in reply.data:
        return "done" if "findings" not in reply.data else "fine"
    if not reply.data["changed"]:
        return "with no file changed"
    return "to change" if reply.data.get("dry_run") else "changed"


def _first(lines: list[str], most: int) -> list[str]:
    hidden = len(lines) - most
    return [*lines[:most], f"And {hidden:,} more like these; --json lists them."] if hidden > 0 else lines
