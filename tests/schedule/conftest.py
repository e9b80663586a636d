import pytest

from symshape import ShapeEnv
from symshape.schedule import Fusion


@pytest.fixture
def env():
    return ShapeEnv()


@pytest.fixture
def n(env):
    return env.size("n", min=1)


@pytest.fixture
def m(env, n):
    return env.size("m", min=1)


@pytest.fixture
def fusion(env):
    return Fusion(env)


@pytest.fixture
def x(fusion, n, m):
    return fusion.input("x", [n, m])
