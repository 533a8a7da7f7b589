"""Work on JSON text that spares decoding it must give what decoding would."""

import json
import math
from random import Random

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proxy import jsontext
from tests.support.strings import spelled_string


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.dictionaries(st.text(), st.text()), st.sampled_from([None, "  ", "\t", "\r"]))
def test_quoted_json_reads_back_as_the_same_text(value, indent):
    text = json.dumps(value, ensure_ascii=False, indent=indent)
    assert json.loads(b'"%b"' % b"".join(jsontext.escape(text.encode()))) == text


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


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.dictionaries(st.text(), st.recursive(st.integers() | st.text(), st.lists)))
def test_indented_json_is_as_the_standard_library_writes_it(value):
    expected = json.dumps(value, ensure_ascii=False, indent=2).encode()
    assert jsontext.indent(value, jsontext.encode(value)) == expected
    unopened = {key: msgspec.Raw(jsontext.encode(each)) for key, each in value.items()}
    assert jsontext.indent(unopened, jsontext.encode(value)) == expected


@pytest.mark.parametrize("seed", range(5))
def test_a_json_string_is_cut_and_joined_as_its_text_would_be(seed):
    random = Random(seed)
    for _ in range(100):
        string = spelled_string(random, random.randrange(80))
        text, raw = json.loads(string), msgspec.Raw(string.encode())
        for most in range(len(text) + 2):
            assert jsontext.as_str(jsontext.cut(raw, most)) == text[:most]
        each = [raw, text, jsontext.Utf8(text.encode())]
        assert json.loads(jsontext.encode_plain(each)) == 3 * [text]
        assert jsontext.join_utf8(each) == 3 * text.encode()
        assert json.loads(b'"%b"' % jsontext.join_escaped(each)) == 3 * text
