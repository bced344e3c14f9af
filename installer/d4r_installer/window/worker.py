"""The one thread beside the window's. Only the window's thread ever touches Tk."""

import contextlib
import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any

from d4r_base.errors import Cancelled
from d4r_base.progress import Progress, Step


class Worker:
    """A job and the background's looking take turns, so no check holds a file that a job must move."""

    def __init__(self) -> None:
        self.busy = False  # with a job
        self.step: Step | None = None
        self._thread = ThreadPoolExecutor(1, "d4r-window")  # the process outlives a rollback in it
        self._calls: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()
        self._stop = threading.Event()

    def start(self, work: Callable[[Progress], object]) -> None:
        """Stop the work before, and do this next. Its error is raised again in the window's thread."""
        self.cancel()
        self.step, self._stop = None, threading.Event()
        stop = self._stop

        def progress(step: Step) -> None:
            if stop.is_set():
                raise Cancelled("Cancelled. What was unfinished has been rolled back.")
            if step.total != 0:
                self.step = step

        def run() -> None:
            with contextlib.suppress(Cancelled):
                work(progress)

        self._thread.submit(run).add_done_callback(self._raise_error)

    def add(self, work: Callable[[], object]) -> None:
        """Do this after the present work, unless that is stopped."""
        stop = self._stop
        self._thread.submit(lambda: stop.is_set() or work()).add_done_callback(self._raise_error)

    def _raise_error(self, done: Future[Any]) -> None:
        self.post(done.result)

    def cancel(self) -> None:
        """The work stops at its next report of progress, and its transaction rolls back."""
        self._stop.set()

    def join(self, timeout: float | None = None) -> None:
        """Wait until all work so far has ended, but no longer than this."""
        wait([self._thread.submit(int)], timeout)

    def post(self, call: Callable[[], object]) -> None:
        """From any thread: have the window's thread make a call."""
        self._calls.put(call)

    def deliver(self) -> bool:
        """Make the calls that wait. Returns whether there were any."""
        count = self._calls.qsize()
        for _ in range(count):
            self._calls.get()()
        return bool(count)
