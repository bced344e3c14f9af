"""Progress on standard error: bars on a terminal, one line per task anywhere else."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from d4r_base.progress import Progress, Step

if TYPE_CHECKING:
    import rich.progress


@contextmanager
def show_progress() -> Iterator[Progress]:
    """A `Progress` that draws for as long as the block runs."""
    display = _Bars() if sys.stderr.isatty() else _Lines()
    lock = threading.Lock()

    def progress(step: Step) -> None:
        with lock:
            display.update(step)

    try:
        yield progress
    finally:
        display.close()


class _Lines:
    def __init__(self) -> None:
        self._seen: set[str] = set()

    def update(self, step: Step) -> None:
        if step.label not in self._seen and step.total != 0:
            self._seen.add(step.label)
            print(f"{step.label}...", file=sys.stderr, flush=True)

    def close(self) -> None:
        self._seen.clear()


class _Bars:
    """Holds the terminal only while a task runs, so that questions can come between tasks."""

    def __init__(self) -> None:
        self._bars: rich.progress.Progress | None = None
        self._tasks: dict[str, rich.progress.TaskID] = {}

    def update(self, step: Step) -> None:
        if step.done == step.total:
            if self._bars and step.label in self._tasks:
                self._bars.remove_task(self._tasks.pop(step.label))
            if not self._tasks:
                self.close()
            return
        bars = self._bars = self._bars or _start_bars()
        if step.label not in self._tasks:
            self._tasks[step.label] = bars.add_task(step.label, total=step.total, amount="")
        task = self._tasks[step.label]
        speed = next(known.speed for known in bars.tasks if known.id == task)
        bars.update(task, completed=step.done, total=step.total, amount=amount_done(step, speed))

    def close(self) -> None:
        if self._bars:
            self._bars.stop()
        self._bars = None
        self._tasks.clear()


def _start_bars() -> "rich.progress.Progress":
    from rich import console, progress

    bars = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TextColumn("{task.fields[amount]}"),
        progress.TimeRemainingColumn(),
        console=console.Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    bars.start()
    return bars


def amount_done(step: Step, speed: float | None = None) -> str:
    from rich.filesize import decimal

    show = decimal if step.in_bytes else str
    amount = show(step.done) if step.total is None else f"{show(step.done)} of {show(step.total)}"
    return f"{amount}, {decimal(int(speed))}/s" if step.in_bytes and speed else amount
