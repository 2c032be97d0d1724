import pytest


@pytest.fixture
def pi(shared_pi):
    return shared_pi
