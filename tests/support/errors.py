"""Expects an error by its id."""

from contextlib import contextmanager

import pytest

from d4r_base.errors import D4rError


@contextmanager
def refused(id, naming=None, kind=D4rError):
    """The block must raise this error, with a remedy. `naming` is a pattern for the thing or its cause."""
    with pytest.raises(kind, match=naming) as error:
        yield error
    assert error.value.id == id, error.value
    assert error.value.remedy
