"""JSON text that is passed on as a string, without being decoded."""

import json
import math

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proxy import jsontext


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.dictionaries(st.text(), st.text()), st.sampled_from([None, "  ", "\t", "\r"]))
def test_quoted_json_reads_back_as_the_same_text(value, indent):
    text = json.dumps(value, ensure_ascii=False, indent=indent)
    assert json.loads(jsontext.encode([jsontext.quote(text.encode())])) == [text]


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.binary(max_size=8), st.sampled_from([0, 8188, 100_000]))
def test_any_bytes_become_utf8_wherever_they_lie(odd, offset):
    text = b" " * offset + odd
    assert jsontext.as_utf8(text).decode() == text.decode(errors="replace")


_SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text()
_VALUES = st.recursive(_SCALARS, lambda each: st.lists(each) | st.dictionaries(st.text(), each))


@settings(max_examples=100, derandomize=True, deadline=None)
@given(_VALUES)
def test_both_encoders_write_the_same_value(value):
    assert json.loads(jsontext.encode_plain(value)) == json.loads(jsontext.encode(value))


@pytest.mark.parametrize(
    ("sent", "written"),
    [
        (b"[18446744073709551615,-9223372036854775808]", None),
        (b"[18446744073709551616,-9223372036854775809,1" + b"0" * 400 + b"]", None),
        (b"[" * 300 + b"]" * 300, None),
        (rb'{"\ud800":"\udc00\ud83d\ude80"}', '{"\ufffd":"\ufffd🚀"}'.encode()),
    ],
    ids=["64 bits", "past 64 bits", "deep", "lone surrogates"],
)
def test_what_a_peer_can_send_is_written_back(sent, written):
    assert jsontext.encode_plain(msgspec.json.decode(jsontext.mend(sent))) == (written or sent)


def test_what_only_a_policy_can_hold_is_written_too():
    assert jsontext.encode_plain([math.nan, -math.inf]) == b"[null,null]"
    assert jsontext.encode_plain({1: "one"}) == b'{"1":"one"}'
