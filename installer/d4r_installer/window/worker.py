"""Runs one job at a time off the window's thread. Only that thread ever touches Tk."""

import queue
import threading
import tkinter as tk
from collections.abc import Callable
from concurrent.futures import Future

from d4r_base.errors import Cancelled
from d4r_base.progress import Step

_POLL_MS = 30

Answer = Callable[[int | None], None]
"""Takes the index of the player's choice, or None for a refusal."""


class Worker:
    def __init__(self, root: tk.Tk, show_step: Callable[[Step], None]) -> None:
        self.busy = False
        self._root, self._show_step = root, show_step
        self._calls: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()
        self._cancelled = threading.Event()
        self._step: Step | None = None

    def start(self, job: Callable[[], None], finished: Callable[[Exception | None], None]) -> None:
        """`finished` is called on the window's thread, with the job's error if it had one."""
        outcome: Future[Exception | None] = Future()

        def work() -> None:
            try:
                job()
            except Exception as error:
                outcome.set_result(error)
            else:
                outcome.set_result(None)

        def poll() -> None:
            ended = outcome.done()  # read first, so that all of an ended job's calls are in the queue
            self._deliver()
            if ended:
                self.busy = False
                finished(outcome.result())
            else:
                self._root.after(_POLL_MS, poll)

        self.busy, self._step = True, None
        self._cancelled.clear()
        # Not a daemon: the process must outlive a rollback.
        threading.Thread(target=work, name="d4r-job").start()
        self._root.after(_POLL_MS, poll)

    def cancel(self) -> None:
        """The job stops at its next report of progress, and its transaction rolls back."""
        self._cancelled.set()

    def post(self, call: Callable[[], object]) -> None:
        """From a job: have the window's thread make a call."""
        self._calls.put(call)

    def progress(self, step: Step) -> None:
        """The jobs' `Progress`."""
        if self._cancelled.is_set():
            raise Cancelled("Cancelled. What was unfinished has been rolled back.")
        if step.total != 0:
            self._step = step

    def ask(self, show: Callable[[Answer], None]) -> int:
        """From a job: put a question on the screen, and wait."""
        answer: Future[int | None] = Future()
        self.post(lambda: show(answer.set_result))
        while not (answer.done() or self._cancelled.wait(_POLL_MS / 1000)):
            pass
        if not answer.done() or (index := answer.result()) is None:
            raise Cancelled("Cancelled. Nothing was changed.")
        return index

    def _deliver(self) -> None:
        step, self._step = self._step, None
        if step:
            self._show_step(step)
        while not self._calls.empty():
            self._calls.get()()
