from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.auth.support import ScriptedIssuer


@pytest.fixture
def issuer():
    server = ScriptedIssuer()
    yield server
    server.stop()


@pytest.fixture
def background():
    with ThreadPoolExecutor() as pool:
        yield pool.submit
