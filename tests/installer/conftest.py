import pytest

from support.vendor import Vendor


@pytest.fixture
def vendor(monkeypatch):
    """The vendors and the releases endpoint, on loopback."""
    with Vendor() as serving:
        monkeypatch.setenv("D4R_RELEASES_URL", serving.releases_url)
        yield serving
