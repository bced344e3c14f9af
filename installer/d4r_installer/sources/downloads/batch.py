"""Runs transfers side by side, and stops them all when the user does."""

import threading
from collections.abc import Callable, Iterable

from d4r_base.errors import Cancelled, D4rError
from d4r_base.progress import Progress, Step

_GRACE = 1.0


def run_all(jobs: Iterable[Callable[[Progress], None]], progress: Progress) -> None:
    """Run every job to its end, and report all failures in one error.

    The threads are daemons and not a pool's, so that Ctrl-C need not wait for a silent server.
    `transaction.parallel` does the opposite on both counts: it stops at an error, and always waits.
    """
    stop = threading.Event()
    failures: dict[int, BaseException] = {}

    def report(step: Step) -> None:
        if stop.is_set():
            raise Cancelled("The downloads were cancelled.")
        progress(step)

    def run(number: int, job: Callable[[Progress], None]) -> None:
        try:
            job(report)
        except BaseException as error:
            if not stop.is_set():
                failures[number] = error
            if _ends_all(error):
                stop.set()

    threads = [threading.Thread(target=run, args=numbered, daemon=True) for numbered in enumerate(jobs)]
    try:
        for thread in threads:
            thread.start()
        for thread in threads:
            while thread.is_alive() and not stop.is_set():
                thread.join(0.1)
    finally:
        stop.set()
        for thread in filter(threading.Thread.is_alive, threads):
            thread.join(_GRACE)
    errors = [failures[number] for number in sorted(failures)]
    if errors:
        raise next(filter(_ends_all, errors), D4rError("\n".join(map(str, errors))))


def _ends_all(error: BaseException) -> bool:
    """One vendor's failure leaves the other downloads worth finishing. Anything else does not."""
    return isinstance(error, Cancelled) or not isinstance(error, D4rError)
