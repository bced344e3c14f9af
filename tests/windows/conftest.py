import sys

import pytest

from support import wine
from support.needs import need_program


@pytest.fixture(scope="session", autouse=True)
def _windows_python():
    if sys.platform != "linux":
        pytest.skip("these tests drive Wine from Linux")
    for program in wine.PROGRAMS:
        need_program(program)
    wine.prepare()
