"""Whether there is an install to check at all. Nothing else is worth saying until there is."""

from collections.abc import Iterator

from d4r_base.errors import D4rError
from d4r_installer.checks.finding import Finding, note, ok, problem
from d4r_installer.checks.inspection import Inspection
from d4r_installer.planning.site import Site
from d4r_installer.transaction import Busy, interrupted, missing_backups, refuse_running
from d4r_installer.transaction.names import STATE_FOLDER
from d4r_runtime.game import JOURNAL
from d4r_runtime.kinds import RUNTIME
from d4r_runtime.wording import cause_and_remedy


def obstacles(install: Inspection) -> Iterator[Finding]:
    if interrupted(install.folder):
        message = "A change to this game did not finish, so its files may be half old and half new."
        yield problem("transaction.unfinished", message, "Run `d4r-install --recover`.", JOURNAL)
        return
    try:
        record = install.record
    except D4rError as error:
        yield problem("transaction.unreadable", *cause_and_remedy(error), STATE_FOLDER)
        return
    if not (record or install.package or install.find(RUNTIME)):
        yield problem("install.none", f"d4r is not installed in {install.folder}.", "Run `d4r-install`.")
    elif record and record.kind and Site(install.game, install.receipt, None).unpacked_over:
        message = (
            f"Another release has been unpacked over d4r {record.version}, so the receipt is out of date."
        )
        yield problem("install.unpacked-over", message, "Run `d4r-install` to adopt it.")


def summary(install: Inspection) -> Iterator[Finding]:
    if not install.package:
        message = "Only the runtime is installed, so the game itself does not use d4r."
        yield note("install.runtime-only", message, "Run `d4r-install` to add a release.")
    elif install.record and install.managed:
        yield ok(
            "install.found", f"d4r {install.record.version}, {install.package.title}, in {install.folder}"
        )
    else:
        message = f"d4r ({install.package.title}) was put into {install.folder} by hand or by its own script."
        remedy = "Run `d4r-install` to adopt it, so that every file can be verified and uninstalled."
        yield note("install.by-hand", message, remedy)


def program(install: Inspection) -> Iterator[Finding]:
    for warning in install.game.warnings:
        yield note("game.program" if install.game.exe else "game.no-exe", warning)


def running(install: Inspection) -> Iterator[Finding]:
    try:
        refuse_running(install.folder)
    except Busy as error:
        process, _ = cause_and_remedy(error)
        yield note("game.running", process, "Close it before a repair; until then its log is unfinished.")


def backups(install: Inspection) -> Iterator[Finding]:
    for path in (
        missing_backups(install.folder, install.receipt, install.backup_root) if install.receipt else ()
    ):
        message = f"The backup of the game's own {path} is gone, so an uninstall cannot restore it."
        yield note(
            "backup.missing", message, "Bring the backup folder back, or name it with --backup-root.", path
        )
