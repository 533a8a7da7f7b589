import pytest

from tests.support.processes import Proxy
from tests.support.upstream import Upstream


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """One proxy under the default policy, and its upstream, for all of a module."""
    upstream = Upstream()
    env = {"FIRESCREEN_UPSTREAM_URL": upstream.url, "FIRECRAWL_API_KEY": "fc-our-secret"}
    proxy = Proxy(tmp_path_factory.mktemp("proxy"), None, env=env)
    try:
        yield proxy.wait_until_serving(), upstream
    finally:
        proxy.kill()
        upstream.stop()
    assert "Traceback" not in proxy.log, proxy.log
    assert "fc-our-secret" not in proxy.log + (proxy.folder / "stdout").read_text()


@pytest.fixture
def proxy(shared):
    return shared[0]


@pytest.fixture
def behind(shared):
    """The upstream of `proxy`, with nothing seen or queued."""
    shared[1].seen.clear()
    shared[1].answers.clear()
    return shared[1]
