"""The quick pass over plain URLs must agree with the WHATWG parser."""

import ada_url
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from proxy.domains import Domains, host_of, normalise, tails_of
from proxy.firecrawl.shapes.decoded import Hit
from proxy.policy.rules.results.group import Group
from proxy.policy.rules.results.sieve import Glance, Sieve
from proxy.urls import canonical

LABELS = ["a", "b", "test", "test", "gov", "xn--", "xn--a", "xn--bcher-kva", "-", "1", "0x7f", ""]
NOISE = [*"./\\@:#?\n\t\r %", "%2e", "A", "ü", "\u3002", "\xad", ":80", "[::1]", "\nhttp://a.test/"]
NAMES = ["a.test", "b.a.test", "test", "gov", "xn--bcher-kva.test", "127.0.0.1"]


@st.composite
def urls(draw):
    scheme = draw(st.sampled_from(["http://", "https://", "https://", "HTTP://", "http:", "x://"]))
    host = ".".join(draw(st.lists(st.sampled_from(LABELS), min_size=1, max_size=4)))
    url = scheme + host + draw(st.sampled_from(["/", "/", "/a.test/", ""]))
    for noise in draw(st.lists(st.sampled_from(NOISE), max_size=2)):
        place = draw(st.integers(0, len(url)))
        url = url[:place] + noise + url[place:]
    return url


def browser_host(url):
    try:
        parsed = ada_url.URL(url)
    except ValueError:
        return ""
    return parsed.hostname.rstrip(".") if parsed.protocol in ("http:", "https:", "ftp:") else ""


@settings(max_examples=1500)
@given(st.lists(urls(), min_size=1, max_size=5), st.sets(st.sampled_from(NAMES), max_size=3))
@example(["http://xn--a.test/", "http://xn--.a.test/"], {"test"})
@example(["http://b.gov/\nhttp://a.test/", "http://a.test/"], {"a.test"})
def test_hosts_are_read_as_a_browser_reads_them(urls, names):
    hosts, tails = [browser_host(url) for url in urls], tails_of(urls)
    assert [host_of(url) for url in urls] == hosts
    assert [*map(bool, tails)] == [*map(bool, hosts)]
    covered = [any(f".{host}".endswith(f".{name}") for name in names) for host in hosts]
    assert Domains(names).find(urls, tails) == [at for at, found in enumerate(covered) if found]


def test_a_host_of_a_million_labels_is_judged():
    urls = [f"http://{'x.' * 1_000_000}{label}.a.test/" for label in "bc"]
    assert Domains(["b.a.test"]).find(urls, tails_of(urls)) == [0]


@pytest.mark.parametrize(
    "written", ["Bücher.test", "*.bücher.test", ".xn--bcher-kva.test.", "https://bücher.test/"]
)
def test_a_domain_may_be_written_in_the_usual_ways(written):
    assert normalise(written) == "xn--bcher-kva.test"


@pytest.mark.parametrize("written", ["", "*", "a.*", "a.test:80", "a.test, b.test", "a." * 200])
def test_what_is_not_a_domain_is_refused(written):
    with pytest.raises(ValueError, match="is not a domain"):
        normalise(written)


PIECES = [*"/?#.'{|^` %&=~:;,+-_aZ9", "..", "%2e", "%2E", "%41"]


@settings(max_examples=500, derandomize=True, deadline=None)
@given(urls(), st.lists(st.sampled_from(PIECES), max_size=5).map("".join))
@example("https://a.test/", "b/../c")
@example("https://a.test/", "%2e%2E/c")
@example("https://xn--a.test/", "")
def test_a_url_is_left_as_it_is_only_if_a_browser_would_leave_it(start, rest):
    if canonical(url := start + rest) == url:
        assert ada_url.URL(url).href == url


def test_many_urls_have_the_same_tails_as_a_few():
    many = [f"https://www.site{number % 7}.test/{number}" for number in range(2500)]
    many[1500] = "HTTP://user@Other.test"
    assert tails_of(many) == [tails_of([url])[0] for url in many]


@settings(max_examples=500, derandomize=True, deadline=None)
@given(
    st.lists(urls(), min_size=1, max_size=4),
    st.frozensets(st.sampled_from(NAMES), min_size=1, max_size=2),
)
@example(["https://b.gov/", "https://b.a.test/"], frozenset(["a.test"]))
@example(["https://a.test./"], frozenset(["a.test"]))
@example(
    ["https://b.gov/\nhttps://b.gov/", "https://a.test/", "https://b.gov/"], frozenset(["a.test"])
)
@example(["https://b.gov/", ""], frozenset(["a.test"]))
def test_a_glance_clears_only_urls_that_no_domain_covers(urls, names):
    if Glance(names).clears(urls):
        assert not any(Domains(names).covers(browser_host(url)) for url in urls)
        assert all(browser_host(url) or "xn--" in url for url in urls)


def test_a_glance_clears_plain_urls():
    glance = Glance(frozenset(["a.test", "gov", "[::1]", "x-y_z.test"]))
    assert glance.clears(["https://www.b.test/caf\u00e9", "http://c.d/"])
    for url in ("https://b.a.test/", "http://b.gov/", "http://x-y_z.test/", "http://c.d/\ud800"):
        assert not glance.clears(["http://c.d/", url])


def test_hits_are_removed_by_their_own_position_in_a_long_list():
    urls = [f"https://{'a' if n in (0, 24, 25, 77) else 'b'}.test/{n}" for n in range(78)]
    group = Group("web", [Hit(url) for url in urls])
    Sieve((), (Domains(["a.test"]),)).sift(group, {})
    assert group.gone == {0, 24, 25, 77}
