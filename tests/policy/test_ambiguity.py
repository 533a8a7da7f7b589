"""No credential may match two auth entries of one route."""

from itertools import combinations
from random import Random

from tests.policy.building import errors

CREDENTIALS = {
    "keys-ab": ({"keys": {"a": {"secret": "a"}, "b": {"secret": "b"}}}, "api_key", "a b"),
    "keys-bc": ({"keys": {"b": {"secret": "b"}, "c": {"secret": "c"}}}, "api_key", "b c"),
    "keys-c": ({"keys": {"c": {"secret": "c"}}}, "api_key", "c"),
    "keys-d": ({"keys": {"d": {"secret": "d"}}}, "api_key", "d"),
    "own": ({"prefix": "fc-"}, "passthrough", "fc-x1 fc-y1"),
    "own-x": ({"prefix": "fc-x"}, "passthrough", "fc-x1"),
    "own-y": ({"prefix": "fc-y"}, "passthrough", "fc-y1"),
    "own-y-too": ({"prefix": "fc-y"}, "passthrough", "fc-y1"),
    "jwt-a": ({"issuer": "https://a.test"}, "jwt", "signed-by-a"),
    "jwt-a-too": ({"issuer": "https://a.test"}, "jwt", "signed-by-a"),
    "jwt-b": ({"issuer": "https://b.test"}, "jwt", "signed-by-b"),
    "asks-a": ({"issuer": "https://a.test", "bearer": "s"}, "introspection", "opaque"),
    "asks-b": ({"issuer": "https://b.test", "bearer": "s"}, "introspection", "opaque"),
}


def test_exactly_the_entries_that_take_the_same_credential_are_reported():
    random = Random(0)
    takes = {name: set(taken.split()) for name, (_, _, taken) in CREDENTIALS.items()}
    for _ in range(60):
        names = random.sample([*CREDENTIALS], random.randint(1, len(CREDENTIALS)))
        policy = {
            "version": 1,
            "public_url": "https://proxy.test",
            "upstreams": {"up": {"url": "https://up.test", "caller_keys": True}},
            "auth": {name: {"mode": mode, **rest} for name, (rest, mode, _) in CREDENTIALS.items()},
            "routes": {"/s": {"operation": "search", "auth": names, "fields": ["query"]}},
        }
        assert {message for _, message in errors(policy)} == {
            f"one credential could match both {one} and {other}; keep one of them on this route"
            for one, other in combinations(names, 2)
            if takes[one] & takes[other]
        }
