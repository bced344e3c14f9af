import pytest


@pytest.fixture
def simulated():
    """A simulated gfx1101. The test must release all that it creates there."""
    from d4r_runtime.driver.backends import open_device
    from support.simulator import GFX1101

    with open_device("sim", GFX1101) as device:
        before = device.live_objects()
        yield device
        assert device.live_objects() == before
