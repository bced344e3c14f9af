import pytest

from d4r_installer.sources.downloads.cache import Cache
from support.vendor import Vendor


@pytest.fixture
def vendor(monkeypatch):
    """The vendors and the releases endpoint, on loopback."""
    with Vendor() as serving:
        monkeypatch.setenv("D4R_RELEASES_URL", serving.releases_url)
        monkeypatch.setenv("D4R_NIGHTLY_URL", serving.nightlies_url)
        yield serving


@pytest.fixture
def cache(tmp_path):
    return Cache(tmp_path / "cache")
