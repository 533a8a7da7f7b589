"""JSON as callers and upstreams really send it."""

import codecs
import re
from typing import Any

import msgspec
import orjson
from pydantic_core import SchemaValidator, ValidationError, core_schema

from proxy.errors import Refusal

MAX_NESTING = 32
_SHORT = 8192  # up to here, decoding is quicker than raising an error

encode = msgspec.json.Encoder().encode
encode_sorted = msgspec.json.Encoder(order="sorted").encode  # equal values give equal text
_decode = msgspec.json.Decoder().decode
# pydantic checks UTF-8 before it refuses a text, and then builds no string. That is several times
# as fast as decoding, whose copy can also be four times as large.
_refuse_any_text = SchemaValidator(core_schema.str_schema(pattern="^$")).validate_python

# Valid JSON holds no other character that a string must escape.
_QUOTED = [(each.encode(), encode(each)[1:-1]) for each in '\\"\n\r\t']

# Pairs and escaped backslashes are matched too, so that the scan steps over them whole.
_ESCAPE = re.compile(
    rb"(\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})|\\ud[89a-f][0-9a-f]{2}", re.IGNORECASE
)


def encode_plain(value: object) -> bytes:
    """`encode`, but faster, for values of the kinds that decoding JSON gives.

    The result has unused room behind it, 4 KiB at least, so copy any that is kept for long.
    """
    try:
        return orjson.dumps(value)
    except orjson.JSONEncodeError:  # such as an integer past 64 bits, or more than 254 levels
        return encode(value)


def mend(text: bytes) -> bytes:
    """Drop a byte order mark and turn each lone surrogate into U+FFFD. msgspec refuses both."""
    return _ESCAPE.sub(lambda match: match[1] or rb"\ufffd", text.removeprefix(codecs.BOM_UTF8))


def quote(text: bytes) -> msgspec.Raw:
    """JSON text as a JSON string, in half the time that encoding it as a `str` takes."""
    for character, escape in _QUOTED:
        text = text.replace(character, escape)
    return msgspec.Raw(b'"%b"' % text)


def as_utf8(text: bytes) -> bytes:
    """The same text, with U+FFFD for bytes that are not UTF-8."""
    return text if _is_utf8(text) else text.decode(errors="replace").encode()


def _is_utf8(text: bytes) -> bool:
    try:
        if len(text) <= _SHORT:
            text.decode()
        else:
            _refuse_any_text(text)
    except ValidationError as error:
        return error.errors(include_url=False)[0]["type"] != "string_unicode"
    except UnicodeDecodeError:
        return False
    return True


def decode(text: bytes) -> Any:
    """Read a caller's JSON, or refuse it."""
    try:
        try:
            value = _decode(text)
        except msgspec.DecodeError:
            text.decode()  # so that another encoding is named as the cause
            value = _decode(mend(text))
    except UnicodeDecodeError:
        raise _invalid("is not UTF-8 text") from None
    except msgspec.DecodeError as error:
        raise _invalid(f"is not valid JSON ({error})" if text.strip() else "is empty") from None
    except RecursionError:
        raise _too_deep() from None
    if text.count(b"{") + text.count(b"[") > MAX_NESTING and _nesting(value) > MAX_NESTING:
        raise _too_deep()
    return value


def decode_object(text: bytes) -> dict[str, Any]:
    value = decode(text)
    if type(value) is not dict:
        raise _invalid("is JSON of another kind")
    return value


def _nesting(value: Any) -> int:
    depth, level = 0, [value]
    while level := [node for node in level if isinstance(node, dict | list)]:
        depth += 1
        level = [
            child for node in level for child in (node.values() if type(node) is dict else node)
        ]
    return depth


def _too_deep() -> Refusal:
    return _invalid(f"is nested more than {MAX_NESTING} levels deep")


def _invalid(cause: str) -> Refusal:
    return Refusal("INVALID_JSON", f"The body {cause}; send a JSON object", rule="json")
