"""The targets. Each takes any bytes, and raises if the proxy mishandles them.

On the wire that means a crash, a logged error, a 500, a hang, a call or a buffer that stays
counted, or a reply that a client could not read.
"""

import errno
import json
import re
from base64 import b64decode
from functools import cache
from pathlib import Path

import ada_url

from proxy import jsontext
from proxy.domains import Domains, host_of, tails_of
from proxy.policy.analysis.diff.policy import diff
from proxy.policy.analysis.summary import summarise
from proxy.policy.load import load
from proxy.policy.problems import InvalidPolicy
from proxy.policy.rules.lists.formats import Lines
from proxy.policy.rules.lists.listed import listed_in
from proxy.urls import MAX_URL, WEB, canonical
from tests.fuzz import job_replies, jobs, seeds
from tests.fuzz.replies import REPLY, body_of, statuses_of
from tests.fuzz.rig import POLICY
from tests.fuzz.seeds import get, post

_SEARCH = b'{"query": "q"}'
_PAGE = b'{"url": "https://a.test/"}'
_EVERY_READER = b"".join(
    [
        *(post(path, _SEARCH) for path in ("/v2/search", "/strict", "/text", "/v1/search")),
        post("/cached", b'{"query": "q", "enterprise": ["anon"]}'),  # shared, and never kept
        *(post(path, _PAGE) for path in ("/v2/scrape", "/v1/scrape", "/v2/map")),
        *map(get, ("/developer?query=q", "/papers?query=q", "/papers/p?query=q")),
        *(post("/mcp", json.dumps(call).encode()) for call in seeds.TOOL_CALLS),
    ]
)
_DENIED = Domains(["denied.test"])
_WITH_LIST = b"""
version: 1
upstreams: {u: {url: http://u.invalid}}
routes: {/a: {operation: search, auth: none, fields: [query], results: {%b: {file: list.txt}}}}
"""


def requests(rig, data):
    """A client's bytes. How they are cut into packets must not change the answers."""
    whole, cut = (statuses_of(rig.exchange(pieces)) for pieces in ([data], _cut(data)))
    assert whole == cut, f"{whole} in one packet, {cut} in many"


def replies(rig, data):
    """An upstream's bytes, whole and cut into packets."""
    for script in ([data], _cut(data)):
        assert len(statuses_of(rig.exchange([post("/v2/search", _SEARCH)], script))) == 1


def results(rig, data):
    """The body of an upstream's 200, through each operation, reply format and tool."""
    written = rig.exchange([_EVERY_READER], [b"HTTP/1.1 200 OK\r\n\r\n" + data])
    statuses = statuses_of(written)
    assert len(statuses) == _EVERY_READER.count(b" HTTP/1.1\r\n")
    assert set(statuses) <= {200, 502}, statuses


def bodies(rig, data):
    """The body of a REST call, under loose and strict rules."""
    paths = ("/v2/search", "/strict", "/v1/search", "/developer")
    statuses = statuses_of(rig.exchange([post(path, data) for path in paths]))
    assert len(statuses) == len(paths)
    assert set(statuses) <= {200, 400}, statuses


def jsonrpc(rig, data):
    """The body of an MCP request, under the headers of each protocol era."""
    modern = {"MCP-Protocol-Version": seeds.MODERN}
    for header, key in (("Mcp-Method", b"method"), ("Mcp-Name", b"name")):
        if found := re.search(rb'"%b": ?"([\w/]+)"' % key, data):
            modern[header] = found[1].decode()
    written = rig.exchange([post("/mcp", data), post("/mcp", data, modern)])
    assert len(statuses_of(written)) == 2
    for reply in written:
        if (answer := body_of(reply)) is not None:
            for each in answer if type(answer) is list else [answer]:
                assert each["jsonrpc"] == "2.0"
                assert ("result" in each) != ("error" in each)


def policies(rig, data):
    """A policy file. It is refused with reasons, or can be summarised and equals itself."""
    try:
        policy = load_policy(data)
    except InvalidPolicy as invalid:
        assert invalid.errors
        return
    jsontext.encode(summarise(policy).rows)
    assert diff(policy, load_policy(data)) == []
    diff(policy, _other_policy())
    diff(_other_policy(), policy)


def urls(rig, data):
    """A URL. Rules must see the host that a browser sees, and a second reading changes nothing."""
    text = data.decode(errors="replace")
    if (url := canonical(text)) is not None and (parts := ada_url.URL(url)).protocol in WEB:
        assert url == canonical(url) == parts.href or len(url) > MAX_URL, url
        assert host_of(url) == parts.hostname.rstrip("."), url
    assert bool(_DENIED.find([text], tails_of([text]))) == _is_denied(text)


def fetches(rig, data):
    """A URL that a scrape and a map ask for, and that their replies hold."""
    text = data.decode(errors="replace")

    def script(request):
        host = _browsers_host(json.loads(request.body)["url"])
        assert host and not f".{host}".endswith((".denied.test", ".localhost")), request.body
        page = {"markdown": "m", "metadata": {"url": text}}
        return jobs.ok(json.dumps({"success": True, "data": page, "links": [{"url": text}]}))

    asks = json.dumps({"url": text}).encode()
    calls = [post(path, body) for path in ("/v2/scrape", "/v2/map") for body in (asks, _PAGE)]
    statuses = statuses_of(written := rig.exchange(calls, script))
    assert len(statuses) == len(calls)
    if _is_denied(text):
        assert statuses[1] != 200 and body_of(written[3])["links"] == [], written


def lists(rig, data):
    """A list file, as an allow list and as a deny list. It covers the domains that it names."""
    for is_published in (False, True):
        names = {name for chunk in Lines(data, is_published).domains() for name in chunk}
        packed = listed_in(data, is_published).domains
        assert sorted(packed) == sorted(names)
        links = [f"https://{name}/" for name in names]
        assert [*map(_browsers_host, links)] == [*names]
        assert packed.find(links, tails_of(links)) == [*range(len(links))]
    rule = (b"allow_domains", b"deny_domains")[len(data) % 2]  # one, since a load is slow
    try:
        jsontext.encode(summarise(load_policy(_WITH_LIST % rule, {"list.txt": data})).rows)
    except InvalidPolicy as invalid:
        assert invalid.errors


def upgrades(rig, data):
    """What follows a job's path in a WebSocket's handshake. Nothing is said after the close."""
    request = b"GET /v2/crawl/" + data
    whole, cut = (rig.exchange(pieces) for pieces in ([request], _cut(request)))
    assert statuses_of(whole) == statuses_of(cut)
    for reply in whole:
        _, lines, frames = REPLY.fullmatch(reply).groups()
        if reply.startswith(b"HTTP/1.1 101"):
            headers = dict(line.split(b": ", 1) for line in lines.splitlines())
            assert (reply, frames) == (whole[-1], b"\x88\x02\x03\xe8")
            assert len(b64decode(headers.pop(b"Sec-WebSocket-Accept"), validate=True)) == 20
            assert headers.pop(b"Sec-WebSocket-Protocol", b"") in request
            assert headers == {b"Connection": b"Upgrade", b"Upgrade": b"websocket"}


TARGETS = {
    each.__name__: each
    for each in (
        *(requests, replies, results, bodies, jsonrpc, policies, urls, fetches, lists, upgrades),
        *(jobs.starts, jobs.ends, job_replies.looks, job_replies.statuses),
        *(job_replies.status_tools, job_replies.errors, job_replies.paging),
    )
}


def _is_denied(url):
    return f".{_browsers_host(url)}".endswith(".denied.test")


def _browsers_host(url):
    try:
        parts = ada_url.URL(url)
    except ValueError:
        return ""
    return parts.hostname.rstrip(".") if parts.protocol in (*WEB, "ftp:") else ""


def _cut(data):
    size = 1 + len(data) % 7
    return [data[start : start + size] for start in range(0, len(data), size)]


def load_policy(data, beside=seeds.FILES):
    files = beside | {"fuzzed.yaml": data}

    def read(path, most=None):
        """A fuzzed path never reaches the disk. It fails as `open` would."""
        if "\0" in str(path):
            raise ValueError("embedded null byte")
        if str(path) not in files:
            raise FileNotFoundError(errno.ENOENT, "No such file or directory")
        return files[str(path)]

    return load(Path("fuzzed.yaml"), read=read)


@cache
def _other_policy():
    return load(POLICY)
