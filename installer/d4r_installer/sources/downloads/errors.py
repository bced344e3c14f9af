"""Why a transfer failed. The messages are clauses, which callers put into a sentence."""

from d4r_base.errors import D4rError


class DownloadError(D4rError):
    """A failure that asking again would only repeat."""


class PassingError(DownloadError):
    """A failure that may pass. `wait` is the pause in seconds that the server asked for."""

    def __init__(self, reason: str, wait: float | None = None) -> None:
        super().__init__(reason)
        self.wait = wait
