"""The one ctypes binding. It serves HIP, CUDA and the simulator, and checks every status."""

import ctypes
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

from d4r_base.errors import D4rError
from d4r_runtime.driver.calls import CALLS, CUDA_CALLS


class DriverError(D4rError):
    """A driver call failed. The message names the call and gives the driver's words."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(
            message, id="driver.call-failed", remedy="If it happens again, update the GPU driver."
        )
        self.status = status


class _Bound(NamedTuple):
    symbol: str
    function: Callable[..., int]


class Binding:
    """A loaded driver library. Calls go by their HIP names, whichever it is."""

    def __init__(self, location: str | Path, *, cuda: bool = False) -> None:
        self.location = str(location)
        self.cuda = cuda
        try:
            self.library = ctypes.CDLL(self.location)
        except OSError as error:
            # PyInstaller wraps the loader's error in one that only guesses at the cause.
            raise D4rError(
                f"{location} does not load ({error.__cause__ or error}).",
                id="driver.unloadable",
                remedy="Install the GPU driver again.",
            ) from None
        wanted = {name: (call.cuda if cuda else name, call.arguments) for name, call in CALLS.items()}
        if cuda:
            wanted |= {name: (name, arguments) for name, arguments in CUDA_CALLS.items()}
        self._calls = {
            name: _Bound(symbol, self.declare(symbol, ctypes.c_int, *arguments))
            for name, (symbol, arguments) in wanted.items()
            if symbol
        }

    def declare(self, symbol: str, result: type | None, *arguments: type) -> Any:
        """A typed function of the library. Its status is the caller's to check."""
        try:
            function = self.library[symbol]
        except AttributeError:
            raise D4rError(
                f"{self.location} is too old or is another library: it lacks {symbol}.",
                id="driver.too-old",
                remedy="Update the GPU driver.",
            ) from None
        function.restype, function.argtypes = result, arguments
        return function

    def call(self, name: str, *arguments: object, allow: int = 0) -> bool:
        """True on success, and False for the one status that `allow` names."""
        symbol, function = self._calls[name]
        status = function(*arguments)
        if status and status != allow:
            raise DriverError(f"{symbol} failed: {self._explain(status)} (error {status}).", status)
        return not status

    def create(self, name: str, *arguments: object) -> int:
        """Make a call whose first argument receives a handle or an address."""
        handle = ctypes.c_void_p()
        self.call(name, handle, *arguments)
        return handle.value or 0

    def own(self, stack: ExitStack, create: str, release: str, *arguments: object) -> int:
        """Create something that lives until `stack` closes."""
        handle = self.create(create, *arguments)
        self.at_exit(stack, release, handle)
        return handle

    def at_exit(self, stack: ExitStack, name: str, *arguments: object, allow: int = 0) -> None:
        """After a GPU fault every call fails, so a failed release must not hide the first error."""

        def release(_type: object, earlier: BaseException | None, _traceback: object) -> None:
            try:
                self.call(name, *arguments, allow=allow)
            except DriverError:
                if earlier is None:
                    raise

        stack.push(release)

    def _explain(self, status: int) -> str:
        if self.cuda:
            text = ctypes.c_char_p()
            self._calls["cuGetErrorString"].function(status, text)
            words = text.value
        else:
            words = self.declare("hipGetErrorString", ctypes.c_char_p, ctypes.c_int)(status)
        return (words or b"unknown error").decode(errors="replace")
