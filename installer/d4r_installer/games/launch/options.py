"""Plans a change of launch options, then makes it.

The plan's record goes into the receipt first, and Steam's file is written after the commit. A crash in
between leaves a record of words that were never added, and taking those out changes nothing.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

from d4r_installer.games.launch.environment import variables_of
from d4r_installer.games.launch.line import COMMAND, Unmergeable
from d4r_installer.games.launch.merging import merge, unmerge, unmet
from d4r_installer.games.launch.needs import Needs
from d4r_installer.games.launch.record import Merge, Record, as_record, from_record
from d4r_installer.games.launch.running import steam_is_running
from d4r_installer.games.launch.slots import SLOTS
from d4r_installer.games.launch.store import Store, stores
from d4r_installer.games.launchers.reading import cause
from d4r_installer.games.model import Game
from d4r_installer.games.vdf.tree import VdfError
from d4r_runtime.gpu.environment import environment_warnings

_IN_STEAM = "in Steam, under Properties > Launch Options"
_FAILURES = (OSError, VdfError, Unmergeable)


class Edit(NamedTuple):
    store: Store
    old: str
    new: str
    created: int


@dataclass(frozen=True, slots=True)
class LaunchResult:
    changed: bool = False
    line: str | None = None  # what the player has to paste, if anything
    message: str | None = None
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class LaunchPlan:
    record: Record | None = None
    edits: tuple[Edit, ...] = ()
    manual: LaunchResult = LaunchResult()  # what is left to the player whatever becomes of the edits

    @property
    def writes(self) -> bool:
        return bool(self.edits)

    @property
    def summary(self) -> str | None:
        if self.edits:
            new = self.edits[0].new
            return f"set Steam's launch options to: {new}" if new else "clear Steam's launch options"
        return f"launch options to set by hand: {self.manual.line}" if self.manual.line else None


def recorded_needs(record: Record | None) -> Needs | None:
    return from_record(record)[0]


def plan_launch(game: Game, needs: Needs | None, previous: Record | None) -> LaunchPlan:
    """Plan for `needs` in place of what `previous` records. With None, all of our words are taken out."""
    had, merges = from_record(previous)
    wanted = Needs() if needs is None else needs
    found = stores(game.entry)
    edits: list[Edit] = []
    manual = LaunchResult() if found else _by_hand(game, wanted, had)
    for store in found:
        own = [merge for merge in merges if merge.account == store.account]
        in_use = store is found[0]
        if (in_use and wanted) or (own and not wanted):
            try:
                edit, kept = _plan_edit(store, wanted, own, unchanged=had == wanted)
            except _FAILURES as error:
                manual = _by_hand(game, wanted, had, _obstacle(store, error))
                continue
            merges = [merge for merge in merges if merge not in own] + kept
            edits += [edit] if edit.new != edit.old else []
    warnings = _warnings(game, wanted) if needs is not None else ()
    record = as_record(wanted, merges) if needs is not None else None
    return LaunchPlan(record, tuple(edits), replace(manual, warnings=warnings))


def apply_launch(plan: LaunchPlan) -> LaunchResult:
    """A file that cannot be written is no error: the result then has the line to paste."""
    result = plan.manual
    for edit in reversed(plan.edits):  # the account in use is reported last, and so is the one shown
        try:
            if steam_is_running(edit.store.file):
                result = _to_paste(result, edit, "Steam is running, so its launch options were left alone.")
                continue
            backup = edit.store.write(edit.old, edit.new, edit.created)
        except _FAILURES as error:
            result = _to_paste(result, edit, _obstacle(edit.store, error))
            continue
        now = f"now: {edit.new}" if edit.new else "empty again."
        message = f"Steam's launch options are {now}\nSteam's previous file is kept as {backup}."
        result = replace(result, changed=True, message=message if result.line is None else result.message)
    return result


def as_words(needs: Needs) -> str:
    """The variables alone, for a launcher that has no %command%."""
    return merge("", needs).removesuffix(f" {COMMAND}")


def where_to_set(game: Game) -> str:
    slot = SLOTS.get(game.launcher or "")
    return slot.where if slot else f"{_IN_STEAM}, before {COMMAND}"


def _plan_edit(store: Store, needs: Needs, own: list[Merge], unchanged: bool) -> tuple[Edit, list[Merge]]:
    """The edit, and the merges to remember after it."""
    old, missing = store.read()
    if unchanged and needs and merge(old, needs) == old:
        return Edit(store, old, old, 0), own
    base, present = old, []
    for earlier in reversed(own):
        without = unmerge(base, earlier.before, earlier.after)
        present += [earlier] if without != base else []
        base = without
    created = max([missing, *(earlier.created for earlier in present)])
    new = merge(base, needs)
    kept = [Merge(store.account, base, new, created)] if new != base else []
    if new != old and steam_is_running(store.file):
        # The earlier words stay in the file until the player pastes the new line, if they ever do.
        kept = [*reversed(present), *kept]
    return Edit(store, old, new, created), kept


def _by_hand(game: Game, needs: Needs, had: Needs | None, obstacle: str = "") -> LaunchResult:
    lead = f"{obstacle} " if obstacle else ""
    variables = variables_of(game)
    if needs and unmet(needs, variables or {}):
        if game.launcher in ("heroic", "lutris"):
            return _result(f"{lead}Set these variables {where_to_set(game)}:", as_words(needs))
        text = f"{lead}Add these launch options {_IN_STEAM}, or set the variables in your launcher:"
        return _result(text, merge("", needs))
    if had and not needs:
        text = (
            f"{lead}If the game's launch options have these words for d4r, take them out:\n  {as_words(had)}"
        )
        return LaunchResult(message=text)
    return LaunchResult()


def _result(text: str, line: str) -> LaunchResult:
    return LaunchResult(line=line, message=f"{text}\n  {line}")


def _to_paste(result: LaunchResult, edit: Edit, obstacle: str) -> LaunchResult:
    step = f"Paste this line {_IN_STEAM}:\n  {edit.new}" if edit.new else f"Clear them {_IN_STEAM}."
    return replace(result, line=edit.new, message=f"{obstacle} {step}")


def _obstacle(store: Store, error: Exception) -> str:
    if isinstance(error, Unmergeable):
        return f"Steam's launch options were left alone, because {error}."
    return f"{store.file} was left alone: {cause(error)}."


def _warnings(game: Game, needs: Needs) -> tuple[str, ...]:
    variables = variables_of(game) or {}
    clashes = [f"{clash} Take it out." for clash in needs.clashes(variables)]
    return (*clashes, *gpu_warnings(variables))


def gpu_warnings(variables: dict[str, str]) -> list[str]:
    """What the launch options do to HIP's view of this machine's GPUs."""
    if not any(name.startswith("HSA_") or name.endswith("_VISIBLE_DEVICES") for name in variables):
        return []
    from d4r_runtime.gpu.detection import detect_gpus

    overrides = environment_warnings(detect_gpus().gpus, variables)
    return [f"In the launch options, {override.message}" for override in overrides]
