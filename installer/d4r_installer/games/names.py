"""Compares game titles as players type them."""

import unicodedata


def squash(title: str) -> str:
    """Letters and digits only, without case or accents: `S.T.A.L.K.E.R. 2™` is `stalker2`."""
    # Canonical decomposition only: the compatibility form would spell out ™ as letters.
    return "".join(filter(str.isalnum, unicodedata.normalize("NFD", title.casefold())))


def mentions(title: str, query: str) -> bool:
    """Whether every word of the query is in the title."""
    words = [word for word in map(squash, query.split()) if word]
    return bool(words) and all(word in squash(title) for word in words)
