from importlib.util import find_spec

import pytest

_NEEDED = ("fastapi", "httpx", "prometheus_client", "psutil", "uvicorn")


def pytest_pycollect_makemodule():
    if missing := [name for name in _NEEDED if not find_spec(name)]:
        pytest.skip(f"the service's tests need {', '.join(missing)}")


@pytest.fixture(scope="package")
def service():
    """At the default limits."""
    from .service import serving

    with serving("--workers", 2) as service:
        yield service
