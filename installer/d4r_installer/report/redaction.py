"""Takes user names, home folders and account ids out of text that is to be shared."""

import contextlib
import getpass
import re
import socket
from collections.abc import Callable, Iterable
from pathlib import Path

_SLASH = r"[\\/]+"
_FOLDER_NAME = r'[^\\/\r\n"<>|:]{1,64}(?=[\\/])|[^\\/\s"<>]+'  # with spaces only if the path goes on
_MIN_NAME = 3  # a shorter name would match letters everywhere; paths lose it all the same

_PATTERNS = (
    # Anyone's folder, since a log may come from another account or another system.
    (
        rf"([\\/](?:home|Users){_SLASH})(?:{_FOLDER_NAME})",
        r"\1<user>",
    ),
    (rf"([\\/]media{_SLASH})[^\\/\s\"<>]+(?=[\\/])", r"\1<user>"),
    (rf"(\buserdata{_SLASH})\d+", r"\1<account>"),
    (r"(?<!\d)7656119\d{10}(?!\d)|\[U:1:\d+\]|\bSTEAM_\d:\d:\d+|\bS-1-5-21(?:-\d+)+", "<account>"),
    (r"((?:account|user|steam)[_ ]?(?:id|name)\"?[ \t]*[=:][ \t]*\"?)[^\s\",]+", r"\1<account>"),
    (r"((?:token|secret|password|api_?key)\w{0,40}\"?[ \t]*[=:][ \t]*\"?)[^\s\"]+", r"\1<secret>"),
    (r"(\bpass(?:word|phrase)[ \t]+)[^\s<]\S*", r"\1<secret>"),
    (r"(://)[^/\s@]{1,256}@", r"\1<secret>@"),
    (r"(?<![\w.+-])[\w.+-]{1,64}@[\w-]{1,64}(?:\.[\w-]{1,64})+", "<address>"),
)


def redactor(accounts: Iterable[str] = ()) -> Callable[[str], str]:
    """A function that removes this user's traces. `accounts` are further ids and names of theirs."""
    home = Path.home()
    rules = [(_any_spelling(home), "<home>")] if len(home.parts) > 1 else []
    rules += _PATTERNS
    users = {home.name}
    with contextlib.suppress(OSError, KeyError, ImportError):  # a user id with no name
        users.add(getpass.getuser())
    for names, mask in ((users, "<user>"), (set(accounts), "<account>"), ({socket.gethostname()}, "<host>")):
        words = sorted((name for name in names if len(name) >= _MIN_NAME), key=len, reverse=True)
        rules += [(rf"(?<![^\W_]|<){re.escape(word)}(?![^\W_])", mask) for word in words]
    compiled = [(re.compile(pattern, re.IGNORECASE), mask) for pattern, mask in rules]

    def redact(text: str) -> str:
        for pattern, mask in compiled:
            text = pattern.sub(mask, text)
        return text

    return redact


def _any_spelling(path: Path) -> str:
    """With either slash, and under Wine's drive Z."""
    return rf"(?:\b[A-Za-z]:)?[\\/]{{1,2}}{_SLASH.join(map(re.escape, path.parts[1:]))}(?![\w-])"
