import pytest

from pi_jev_demo import Pi


def calculate(a: int, b: int = 1) -> int:
    """Divide a by b."""
    return a // b


@pytest.fixture(scope="session")
def _long_lived(pi_mode):
    with Pi(pi_mode, tools=[calculate]) as pi:
        yield pi


@pytest.fixture
def pi(_long_lived):
    """The real Pi, then the simulated one: each test states one outcome for both."""
    _long_lived.reset()
    return _long_lived
