"""Work on many files at once. Inflating, hashing and I/O all release the interpreter's lock."""

import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

Item = TypeVar("Item")
T = TypeVar("T")

MAX_WORKERS = 8


def parallel(
    function: Callable[[Item], T],
    items: Iterable[Item],
    weight: Callable[[Item], int] = lambda item: 0,
    workers: int | None = None,
) -> list[T]:
    """`function` of every item, in order. The heaviest start first, so that all threads end together.

    After an error or Ctrl-C no further item starts, and none is still running when this raises.
    """
    waiting = deque(sorted(enumerate(items), key=lambda pair: -weight(pair[1])))
    results: dict[int, T] = {}
    errors: list[BaseException] = []

    def work() -> None:
        while not errors:
            try:
                index, item = waiting.popleft()
            except IndexError:
                return
            try:
                results[index] = function(item)
            except BaseException as error:
                errors.append(error)

    # One task for each thread: a future for each small file would cost more than the file does.
    count = min(len(waiting), workers or min(MAX_WORKERS, os.cpu_count() or 1))
    with on_ctrl_c(lambda: errors.append(KeyboardInterrupt())), ThreadPoolExecutor(count or 1) as pool:
        for _ in range(count - 1):
            pool.submit(work)
        work()
    if errors:
        raise errors[0]
    return [results[index] for index in range(len(results))]


@contextmanager
def on_ctrl_c(action: Callable[[], None]) -> Iterator[None]:
    """Within the block, Ctrl-C calls `action` where it would have raised `KeyboardInterrupt`."""
    in_main_thread = threading.current_thread() is threading.main_thread()
    if not in_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    signal.signal(signal.SIGINT, lambda *_: action())
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
