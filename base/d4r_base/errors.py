"""The errors that users see."""


class D4rError(Exception):
    """A failure that a user can act on. Commands print it and exit with 1.

    `message` names the thing and the cause, and `remedy` is the next step. `id`, such as `frame.short`, is
    what programs and tests match. A subclass with one meaning states its id once, as a class attribute.
    """

    id = "error"

    def __init__(self, message: str, *, id: str | None = None, remedy: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.id = id or self.id
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.message} {self.remedy}".rstrip()


class UsageError(D4rError):
    """A request that makes no sense as it was typed. Commands exit with 2."""

    id = "usage"


class Cancelled(D4rError):
    """The user said no, or stopped the work. A progress callback raises it to cancel."""

    id = "cancelled"
