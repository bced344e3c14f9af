"""The questions that a terminal user is asked. Without a terminal, nothing asks."""

import sys
from collections.abc import Sequence

from d4r_base.errors import Cancelled
from d4r_installer.games.model import Chooser
from d4r_installer.games.names import mentions
from d4r_installer.results import Consent, Proposal
from d4r_runtime.tools.console import interactive


def chooser() -> Chooser | None:
    return choose if interactive() else None


def choose(question: str, options: Sequence[str]) -> int:
    """Asks on standard error until the answer is an option's number, or words that only one option has."""
    menu = "".join(f"\n{number:>4}. {option}" for number, option in enumerate(options, 1))
    numbers = [str(number) for number in range(1, len(options) + 1)]
    print(question + menu, file=sys.stderr)
    while True:
        print(f"Type 1 to {len(options)}, or nothing to stop: ", end="", file=sys.stderr, flush=True)
        answer = sys.stdin.readline().strip()
        if not answer:
            raise Cancelled("Cancelled. Nothing was changed.")
        if answer in numbers:
            return numbers.index(answer)
        matches = [index for index, option in enumerate(options) if mentions(option, answer)]
        if len(matches) == 1 and not answer.isdecimal():
            return matches[0]


def consent_from(yes: bool, shown: list[str]) -> Consent:
    """The terms are printed even under --yes. `shown` collects the lines that need no second showing."""

    def ask(proposal: Proposal) -> bool:
        if proposal.terms:
            shown.extend((*proposal.summary, *proposal.warnings))
            warnings = [f"warning: {warning}" for warning in proposal.warnings]
            print(*proposal.summary, *warnings, *proposal.terms, sep="\n", file=sys.stderr)
        return yes or not proposal.terms or _confirm()

    return ask if yes or interactive() else False


def _confirm() -> bool:
    print("Go on? [Y/n] ", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline()
    return bool(answer) and answer.strip().lower() in ("", "y", "yes")
