import subprocess
import sys

import pytest

from d4r_kernels.cache import cached

WRITER = """
import sys
from d4r_kernels.cache import cached

def make(out):
    with open(sys.argv[1], "a") as log:
        log.write("made")
    with out.open("wb") as file:
        for _ in range(2000):
            file.write(bytes(4096))

print(cached(["shared"], ".bin", make).stat().st_size)
"""


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("D4R_KERNEL_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def writing(text):
    return lambda out: out.write_text(text)


def test_a_key_is_made_once():
    assert cached(["a"], ".txt", writing("first")).read_text() == "first"
    assert cached(["a"], ".txt", writing("second")).read_text() == "first"


def test_keys_that_join_to_the_same_text_stay_apart():
    assert cached(["ab", "c"], "", writing("one")) != cached(["a", "bc"], "", writing("two"))


def test_a_failure_leaves_no_half_made_file(cache):
    def fail(out):
        out.write_text("half")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cached(["a"], ".txt", fail)
    assert not list(cache.rglob("*.txt"))
    assert cached(["a"], ".txt", writing("whole")).read_text() == "whole"


def test_concurrent_processes_share_one_whole_file(tmp_path):
    log = tmp_path / "log"
    writers = [
        subprocess.Popen([sys.executable, "-c", WRITER, log], stdout=subprocess.PIPE) for _ in range(4)
    ]
    assert [int(writer.communicate()[0]) for writer in writers] == [2000 * 4096] * 4
    assert log.read_text() == "made"
