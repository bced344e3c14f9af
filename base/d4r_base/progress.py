"""How long work reports its progress without knowing who is watching."""

import threading
from collections.abc import Callable
from typing import NamedTuple


class Step(NamedTuple):
    """The state of one task. Its label is its identity, and `done == total` ends it."""

    label: str
    done: int
    total: int | None
    in_bytes: bool = False


Progress = Callable[[Step], None]
"""Called from any thread. It may raise `Cancelled`, which stops the work and rolls it back."""


def silent(step: Step) -> None:
    """The `Progress` for callers who are not watching."""


def counter(progress: Progress, label: str, total: int, *, in_bytes: bool = False) -> Callable[[int], None]:
    """Announce a task, and return a thread-safe function that adds to the amount done."""
    lock = threading.Lock()
    done = 0

    def advance(amount: int) -> None:
        nonlocal done
        with lock:
            done += amount
            progress(Step(label, done, total, in_bytes))

    advance(0)
    return advance
