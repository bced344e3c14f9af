"""What the buttons do. Each job runs off the window's thread and returns the page to show."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from d4r_base.progress import Progress
from d4r_installer.actions import library, table
from d4r_installer.actions.runner import perform
from d4r_installer.desired.draft import Player, Proposal
from d4r_installer.desired.options import Options
from d4r_installer.desired.release import LeftAlone
from d4r_installer.games.locate import as_game
from d4r_installer.report import ADVICE, write_report
from d4r_installer.window.pages import Line, Page, proposal_page, result_page
from d4r_runtime.tools.console import explain, use_one_blas_thread


@dataclass(frozen=True, slots=True)
class Jobs:
    options: Options
    progress: Progress
    ask: Callable[[Page, Sequence[str]], int]
    """Shows a page with a button for each answer. Raises `Cancelled` if the player takes none."""

    def install(self, folder: Path) -> Page:
        return self._perform(table.INSTALL, folder, self.options, "Go on")

    def update(self, folder: Path) -> Page:
        try:
            return self._perform(table.INSTALL, folder, replace(self.options, all=True), "Go on")
        except LeftAlone as reason:
            return [Line(f"Left alone. {reason}", "warning")]

    def update_all(self) -> Page:
        page: Page = []
        folders, _ = library.games_with_d4r(self.options.backup_root)
        for name, _, outcome in library.on_each(folders, lambda game: self.update(game.folder)):
            page += (
                [Line(f"{name}: {explain(outcome)}", "bad")] if isinstance(outcome, Exception) else outcome
            )
        return page or [Line("No game has d4r yet.")]

    def repair(self, folder: Path) -> Page:
        return self._perform(table.REPAIR, folder, replace(self.options, release=None), "Repair")

    def undo(self, folder: Path) -> Page:
        return self._perform(table.UNDO, folder, self.options, "Undo")

    def uninstall(self, folder: Path) -> Page:
        return self._perform(table.UNINSTALL, folder, self.options, "Uninstall")

    def save_settings(self, folder: Path, values: Mapping[str, str]) -> Page:
        options = Options(settings=values, backup_root=self.options.backup_root)
        return result_page(perform(table.CONFIGURE, as_game(folder, self._choose), options))

    def self_test(self, folder: Path) -> Page:
        use_one_blas_thread()
        from d4r_runtime.tools.selftest import self_test

        reply = self_test(folder, gfx=self.options.gfx, progress=self.progress)
        *details, verdict = reply.text.splitlines()
        return [Line(verdict, "good" if reply.ok else "bad"), *(Line(text, "quiet") for text in details)]

    def report(self, folder: Path, out: Path) -> Page:
        path = write_report(folder, out, self.progress, gfx=self.options.gfx)
        return [Line(f"Saved {path}", "heading"), Line(ADVICE)]

    def _perform(self, action: table.Action, folder: Path, options: Options, verb: str) -> Page:
        def consent(proposal: Proposal) -> bool:
            actions = proposal.preview()
            if actions or proposal.terms:
                self.ask(proposal_page(proposal, actions), ["Accept and go on" if proposal.terms else verb])
            return True

        player = Player(consent, self._choose, self.progress)
        return result_page(perform(action, as_game(folder, self._choose), options, player))

    def _choose(self, question: str, answers: Sequence[str]) -> int:
        return self.ask([Line(question, "heading")], answers)
