import os
import time

import pytest

from d4r_base.errors import D4rError
from d4r_kernels.targets import target_named
from d4r_runtime.child import ChildFailed, call_in_child


def test_the_call_runs_in_another_process():
    assert call_in_child(os.getpid, timeout=120) not in (None, os.getpid())


def test_an_error_for_the_user_comes_back_as_it_was():
    with pytest.raises(D4rError, match="'x' is not a Radeon target"):
        call_in_child(target_named, "x", timeout=120)


def test_a_crash_and_a_hang_become_errors():
    with pytest.raises(ChildFailed, match="exit code 7"):
        call_in_child(os._exit, 7, timeout=120)
    with pytest.raises(ChildFailed, match=r"no answer in 0\.2 seconds"):
        call_in_child(time.sleep, 60, timeout=0.2)
