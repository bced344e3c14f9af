"""The errors that users see. Each message names the thing, the cause and the next step."""


class D4rError(Exception):
    """A failure that a user can act on. Commands print its message and exit with 1."""


class UsageError(D4rError):
    """A request that makes no sense as it was typed. Commands exit with 2."""


class Cancelled(D4rError):
    """The user said no, or stopped the work. A progress callback raises it to cancel."""
