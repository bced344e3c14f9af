"""Results, errors and findings as rows. Where a terminal would name a flag, these have a button."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import groupby
from typing import NamedTuple

from d4r_base.errors import Cancelled, D4rError
from d4r_base.wording import first_few
from d4r_installer.actions.runner import Result, recover
from d4r_installer.actions.settings import for_any_game
from d4r_installer.checks import Finding
from d4r_installer.checks.findings import ActionName
from d4r_installer.cli.replies import count_line
from d4r_installer.desired.release import LeftAlone
from d4r_installer.games.launch.edits import LaunchChange
from d4r_installer.games.proxies import free_names
from d4r_installer.sources.releases.membership import PROXY_NAMES
from d4r_installer.window.jobs import INSTALL, REPAIR, SWITCH, UNINSTALL, UPDATE, Jobs, News, Request
from d4r_installer.window.library import Card
from d4r_installer.window.pickers import pick_name, pick_path
from d4r_installer.window.rows import Control, Dialog, Row, Style, button, copy_button, lines
from d4r_kernels.targets import TARGETS
from d4r_runtime.kinds import INI, KINDS
from d4r_runtime.tools.console import explain

Act = Callable[[Jobs, Card, Request], None]
"""Is given the request that failed or, for a finding, the one that usually helps."""

# By id, the remedies that the runtime and the release tool word for a terminal.
_IN_OTHER_WORDS = {
    "gpu.unknown": "Say which GPU you play on.",
    "kernels.invalid": "Repair the game, or install another version.",
    "suite.other-signer": "Trust a new key only if its publisher confirms it. That takes the command line.",
    "suite.downgrade": "Use a newer release.",
}
_STYLES: dict[str, Style] = {"problem": "bad", "note": "plain"}


class Offer(NamedTuple):
    """A button that takes the next step."""

    label: str
    act: Act


def _doing(request: Request) -> Act:
    return lambda jobs, card, _: jobs.change(request, [card])


def _recover(jobs: Jobs, card: Card, _: Request) -> None:
    options = jobs.library.options
    jobs.on_games(
        [card], lambda _, game, player: lines(recover(game, options, progress=player.progress).advice)
    )


def choose_zip(jobs: Jobs, cards: list[Card], request: Request) -> None:
    """Do a request with a release's zip that the player picks."""
    pick_path(jobs, "A d4r release", lambda path: jobs.change(request.given(release=path), cards), (".zip",))


def _import(jobs: Jobs, card: Card, request: Request) -> None:
    earlier = request.asked.get("imports", ())
    pick_path(
        jobs,
        "The DLL, the driver package or the zip that holds it",
        lambda path: jobs.change(request.given(imports=[*earlier, path]), [card]),
        (".dll", ".exe", ".run", ".zip"),
    )


def _choose_gpu(jobs: Jobs, card: Card, request: Request) -> None:
    names = {f"{target.products} ({name})": name for name, target in TARGETS.items()}
    pick_name(jobs, "Your GPU", names, lambda text: jobs.change(request.given(gfx=names[text]), [card]))


def _choose_proxy(jobs: Jobs, card: Card, _: Request) -> None:
    title = "The name under which the game loads d4r"
    choices = card.overview.choices
    names = free_names(card.overview.folder, KINDS[choices.kind]) if choices and choices.kind else PROXY_NAMES
    pick_name(jobs, title, names, lambda name: jobs.change(INSTALL.given(proxy_name=name), [card]))


def accept_risk(jobs: Jobs, card: Card, request: Request) -> None:
    """Do a request in spite of anti-cheat, if the player says so."""
    systems = ", ".join(card.overview.game.anti_cheat) or "anti-cheat"
    rows = [
        Row(f"{card.name} has {systems}. With d4r it may refuse to start, or ban your account.", style="bad"),
        Row("Go on only if you play it with anti-cheat switched off. The game remembers your answer."),
    ]
    allowed = request.given(allow_anti_cheat=True)
    jobs.confirm("This risks a ban", rows, "I accept the risk", partial(jobs.change, allowed, [card]))


RECOVER = Offer("Recover", _recover)
_REPAIR, _INSTALL = Offer("Repair", _doing(REPAIR)), Offer("Install", _doing(INSTALL))
_ZIP = Offer("Use a release's zip", lambda jobs, card, request: choose_zip(jobs, [card], request))
_GPU, _RISK = Offer("Choose the GPU", _choose_gpu), Offer("Accept the risk", accept_risk)

_FILE = Offer("Import the file", _import)

# For an error, by its id or its area. The buttons stand below the remedy.
FOR_ERRORS = {
    "download": [_FILE, _ZIP],  # it may have been a DLL or a release
    "import": [_FILE],
    "game.anti-cheat": [_RISK],
    "gpu.none": [_GPU],
    "gpu.unknown": [_GPU],
    "ini.missing": [_REPAIR],
    "install.by-hand": [_INSTALL],
    "install.needs-repair": [_REPAIR],
    "install.none": [_INSTALL],
    "proxy.renamed": [_REPAIR],
    "receipt.damaged": [RECOVER],
    "release": [_ZIP],
    "transaction.unfinished": [RECOVER],
}

FOR_FINDINGS: dict[ActionName, Offer] = {
    "install": _INSTALL,
    "update": Offer("Update", _doing(UPDATE)),
    "on": Offer("Switch on", _doing(SWITCH[True])),
    "uninstall": Offer("Uninstall", _doing(UNINSTALL)),
    "repair": _REPAIR,
    "repair-from-zip": Offer("Repair from its zip", lambda jobs, card, _: choose_zip(jobs, [card], REPAIR)),
    "recover": RECOVER,
    "release": _ZIP,
    "gfx": _GPU,
    "proxy-name": Offer("Give d4r another name", _choose_proxy),
    "launch-options": Offer("Set them", _doing(INSTALL.given(launch_options=True))),
    "build-models": Offer("Build models", _doing(INSTALL.given(engine_only=True))),
    "build-rr": Offer("Build the model", _doing(INSTALL.given(rr_preset="D", enable_rr=True))),
}


def news_rows(jobs: Jobs, card: Card | None, news: News | None) -> list[Row]:
    """What came of the last job."""
    if news is None:
        return []
    if isinstance(outcome := news.outcome, list):
        return outcome
    if isinstance(outcome, Exception):
        return _error_rows(jobs, card, news.request, outcome)
    brief = bool(news.request and not news.request.previewed)  # the switch that has moved says it
    rows = [] if brief else [Row(outcome.headline, count_line(outcome), "good" if outcome.ok else "plain")]
    rows += [row for error in outcome.unmet for row in _error_rows(jobs, card, news.request, error)]
    warnings = [text for text in outcome.warnings if text not in map(str, outcome.concerns)]
    rows += lines(warnings, "warning") + (finding_rows(jobs, card, outcome.concerns) if card else [])
    return rows + _advice_rows(outcome, brief)


def show_error(jobs: Jobs, title: str, error: Exception) -> None:
    """In a dialog, after which the player is back where they were."""
    close = jobs.way_out("Close", main=True)
    words, *presses = _error_rows(jobs, None, None, error)
    jobs.open(Dialog(title, [words], [*(each for row in presses for each in row.controls), close]))


def can_set(jobs: Jobs, name: str, value: str) -> bool:
    """Whether any package takes the value. If none does, a dialog says why."""
    try:
        for_any_game(name, value, INI)
    except D4rError as error:
        show_error(jobs, "That value was not saved", error)
        return False
    return True


def finding_rows(jobs: Jobs, card: Card, found: Iterable[Finding]) -> list[Row]:
    """A run of findings with one id and one remedy is one row. A note is no warning."""
    rows = []
    for _, run in groupby(found, lambda item: (item.id, item.severity, item.remedy)):
        first, *others = run
        text = first_few([item.message for item in (first, *others)], 4, "\n")
        style = _STYLES[first.severity]
        if not first.action:
            rows.append(Row(text, _IN_OTHER_WORDS.get(first.id, first.remedy or ""), style))
            continue
        presses = [_press(FOR_FINDINGS[first.action], jobs, card, INSTALL)]
        if first.id == "game.anti-cheat":
            presses.append(_press(_RISK, jobs, card, REPAIR))
        rows.append(Row(text, "", style, tuple(presses)))
    return rows


def _press(offer: Offer, jobs: Jobs, card: Card, request: Request) -> Control:
    return button(offer.label, partial(offer.act, jobs, card, request))


def launch_row(change: LaunchChange, style: Style = "plain") -> Row:
    """An edit to a launcher's settings, with a button for the line that can be pasted there."""
    controls = (copy_button(change.line),) if change.line and change.state != "written" else ()
    return Row(change.message, change.remedy, style, controls)


def _advice_rows(result: Result, brief: bool) -> list[Row]:
    """The launch options that wait have rows of their own, for as long as they do."""
    changes, rows = {str(change): change for change in result.launch}, []
    for text in result.advice:
        change = changes.get(text)
        if change and change.state == "by hand":
            rows.append(launch_row(change))
        elif not change or (change.state == "written" and not brief):
            rows.append(Row(text, style="quiet" if change else "plain"))
    return rows


def _error_rows(jobs: Jobs, card: Card | None, request: Request | None, error: Exception) -> list[Row]:
    if isinstance(error, Cancelled | LeftAlone):
        return [Row(error.message, error.remedy)]
    known = error if isinstance(error, D4rError) else D4rError(explain(error), id="unexpected", remedy="")
    offers = FOR_ERRORS.get(known.id) or FOR_ERRORS.get(known.id.partition(".")[0], [])
    presses = [_press(offer, jobs, card, request) for offer in offers] if card and request else []
    presses.append(copy_button(str(known)))
    return [
        Row(known.message, _IN_OTHER_WORDS.get(known.id, known.remedy), "bad"),
        Row(controls=tuple(presses)),
    ]
