"""What the buttons do. Each job runs off the window's thread and returns the page to show."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from d4r_base.progress import Progress
from d4r_installer import fleet, history
from d4r_installer.cli.findings import REPORT_ADVICE
from d4r_installer.dependencies import install_dependencies
from d4r_installer.games.given import as_game
from d4r_installer.games.model import Game
from d4r_installer.planning.options import Options
from d4r_installer.planning.sources import NotAnUpdate
from d4r_installer.repair import repair_game
from d4r_installer.report import write_report
from d4r_installer.results import Proposal, Result
from d4r_installer.settings import change_settings
from d4r_installer.window.pages import Line, Page, plan_page, proposal_page, result_page
from d4r_runtime.tools.console import explain, use_one_blas_thread


@dataclass(frozen=True, slots=True)
class Jobs:
    release: Path | None
    options: Options
    progress: Progress
    ask: Callable[[Page, Sequence[str]], int]
    """Shows a page with a button for each answer. Raises `Cancelled` if the player takes none."""

    def install(self, folder: Path) -> Page:
        return result_page(self._install(self._game(folder), self.options), "Installed")

    def update(self, folder: Path) -> Page:
        game = self._game(folder)
        try:
            return result_page(
                self._install(game, fleet.updating(game, self.release, self.options)), "Updated"
            )
        except NotAnUpdate as reason:
            return [Line(f"Left alone. {reason}", "warning")]

    def update_all(self) -> Page:
        def update(game: Game) -> Page:
            if notice := fleet.hold_notice(game):
                return [Line(notice)]
            return self.update(game.folder)

        page: Page = []
        for name, _, outcome in fleet.on_each(fleet.games_with_d4r(self.options.backup_root)[0], update):
            first, *rest = [Line(explain(outcome), "bad")] if isinstance(outcome, Exception) else outcome
            page += [
                Line(name, "heading"),
                first._replace(style="good" if first.style == "heading" else first.style),
                *rest,
            ]
        return page or [Line("No game has d4r yet.")]

    def repair(self, folder: Path) -> Page:
        def run(game: Game, options: Options, *, progress: Progress) -> Result:
            return repair_game(game, None, options, consent=self._consent, progress=progress).result

        return self._after_plan(run, folder, "Repair", "Repaired")

    def undo(self, folder: Path) -> Page:
        return self._after_plan(history.undo, folder, "Undo", "Undone")

    def uninstall(self, folder: Path) -> Page:
        return self._after_plan(history.uninstall, folder, "Uninstall", "Uninstalled")

    def self_test(self, folder: Path) -> Page:
        use_one_blas_thread()
        from d4r_runtime.tools.selftest import self_test

        reply = self_test(folder, gfx=self.options.gfx, progress=self.progress)
        *details, verdict = reply.text.splitlines()
        return [Line(verdict, "good" if reply.ok else "bad"), *(Line(text, "quiet") for text in details)]

    def report(self, folder: Path, out: Path) -> Page:
        path = write_report(folder, out, self.progress)
        return [Line(f"Saved {path}", "heading"), Line(REPORT_ADVICE)]

    def save_settings(self, folder: Path, values: Mapping[str, str]) -> Page:
        change = change_settings(self._game(folder), values, backup_root=self.options.backup_root)
        rows = [Line(f"{key} = {value}", "row") for key, value in change.values.items()]
        warnings = [Line(warning, "warning") for warning in change.warnings]
        return [Line("Saved. The game reads its settings when it starts.", "heading"), *rows, *warnings]

    def _install(self, game: Game, options: Options) -> Result:
        return install_dependencies(
            game, self.release, options, consent=self._consent, choose=self._choose, progress=self.progress
        )

    def _after_plan(self, change: Callable[..., Result], folder: Path, verb: str, done: str) -> Page:
        game = self._game(folder)
        history.recover(game, self.options, progress=self.progress)  # a dry run cannot
        plan = change(game, replace(self.options, dry_run=True), progress=self.progress)
        if plan.changed:
            self.ask(plan_page(plan), [verb])
        return result_page(change(game, self.options, progress=self.progress), done)

    def _game(self, folder: Path) -> Game:
        return as_game(folder, self._choose)

    def _consent(self, proposal: Proposal) -> bool:
        actions = proposal.preview()
        if actions or proposal.terms:
            self.ask(proposal_page(proposal, actions), ["Accept and go on" if proposal.terms else "Go on"])
        return True

    def _choose(self, question: str, answers: Sequence[str]) -> int:
        return self.ask([Line(question, "heading")], answers)
