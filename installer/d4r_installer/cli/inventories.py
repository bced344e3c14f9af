"""The lists of releases and of what we store, in words and as JSON."""

import textwrap
from collections.abc import Sequence

from d4r_base.wording import first_few
from d4r_installer.actions.storage import Stored
from d4r_installer.cli.replies import table
from d4r_installer.sources.downloads.pin import megabytes
from d4r_installer.sources.releases.published import Listed
from d4r_runtime.tools.console import Reply

_LINES_OF_NOTES = 12


def releases_reply(releases: Sequence[Listed]) -> Reply:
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
    data = {"bytes": total, "freeable": spare, "items": _records(items)}
    if not items:
        return Reply("d4r-suite stores nothing.", data)
    way_out = f"`d4r-install --clean` frees {megabytes(spare)}." if spare else "All of it is needed."
    return Reply(f"{_table(items)}\nd4r-suite stores {megabytes(total)}. {way_out}", data)


def clean_reply(freed: Sequence[Stored], stored: Sequence[Stored], dry_run: bool) -> Reply:
    """What went, or in a dry run would go."""
    data = {"freed": _total(freed), "bytes": _total(stored), "items": _records(freed), "dry_run": dry_run}
    if not freed:
        return Reply("There is nothing to free.", data)
    verb = "A dry run, so nothing was deleted. It would free" if dry_run else "Freed"
    return Reply(f"{_table(freed)}\n{verb} {megabytes(_total(freed))}.", data)


def _table(items: Sequence[Stored]) -> str:
    rows = [("Size", "What", "Needed by")]
    for item in items:
        games = first_few([str(game) for game in item.games], 2)
        rows.append((megabytes(item.size), item.title, games or "-"))
    return table(rows)


def _records(items: Sequence[Stored]) -> list[dict[str, object]]:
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
