"""JSON as callers and upstreams really send it."""

import codecs
import re
from collections.abc import Iterable
from typing import Any, Final, TypeGuard, final

import msgspec
import orjson
from msgspec import Raw
from pydantic_core import SchemaValidator, ValidationError, core_schema

from proxy.errors import Refusal

MAX_NESTING: Final = 32
# orjson reserves ten times the length of a text, so it gets no value larger than this.
MAX_PLAIN: Final = 4 << 20
_SHORT: Final = 8192  # up to here, decoding is quicker than raising an error
_PIECE: Final = 256 << 10  # Escaping copies a piece twice, and one of this size stays in the cache.
_LONGEST_CHARACTER: Final = 12  # in bytes: a surrogate pair, escaped


@final
class Utf8:
    """A text as its bytes, which are valid."""

    __slots__ = ("data",)

    def __init__(self, data: bytes) -> None:
        self.data = data


# Building a `str` of a page takes longer than all else that a call does. So a page can be kept in
# the form in which it will be sent: as a `Raw`, which is a JSON string, or as UTF-8.
Text = str | Raw | Utf8


def _decoded(value: object) -> str:
    if not isinstance(value, Utf8):
        raise TypeError(f"{type(value).__name__} cannot be written as JSON")
    return value.data.decode()


encode: Final = msgspec.json.Encoder(enc_hook=_decoded).encode
encode_sorted: Final = msgspec.json.Encoder(order="sorted").encode  # equal values give equal text
_decode: Final = msgspec.json.Decoder().decode
_decode_str: Final = msgspec.json.Decoder(str).decode
# A number too large for a float is read as JavaScript reads it, where msgspec would refuse it.
_decode_reply: Final = msgspec.json.Decoder(dict[str, Any], float_hook=float).decode
# pydantic checks UTF-8 before it refuses a text, and then builds no string. That is several times
# as fast as decoding, whose copy can also be four times as large.
_refuse_any_text: Final = SchemaValidator(core_schema.str_schema(pattern="^$")).validate_python

# Valid JSON holds no other character that a string must escape.
_ESCAPES: Final = [(each.encode(), encode(each)[1:-1]) for each in '\\"\n\r\t']

# Pairs and escaped backslashes are matched too, so that the scan steps over them whole.
_SURROGATE: Final = re.compile(
    rb"(\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})|\\ud[89a-f][0-9a-f]{2}", re.IGNORECASE
)


def encode_plain(value: object) -> bytes:
    """`encode`, but faster, for values of the kinds that decoding JSON gives.

    The result has unused room behind it, 4 KiB at least, so copy any that is kept for long.
    """
    try:
        return orjson.dumps(value, _as_fragment)
    except orjson.JSONEncodeError:  # such as an integer past 64 bits, or more than 254 levels
        return encode(value)


def indent(value: object, compact: bytes) -> bytes:
    """The value on many lines. `compact` is the same value, encoded."""
    if len(compact) <= MAX_PLAIN:
        try:
            return orjson.dumps(value, _as_fragment, orjson.OPT_INDENT_2)
        except orjson.JSONEncodeError:
            pass
    return msgspec.json.format(compact, indent=2)


def _as_fragment(value: object) -> object:
    if type(value) is not Raw or not is_string(value):
        raise TypeError
    return orjson.Fragment(bytes(value))


def is_string(raw: Raw) -> bool:
    return memoryview(raw)[0] == 34  # a quotation mark


def mend(text: bytes) -> bytes:
    """Drop a byte order mark and turn each lone surrogate into U+FFFD. msgspec refuses both."""
    text = text.removeprefix(codecs.BOM_UTF8)
    return _SURROGATE.sub(lambda match: match[1] or rb"\ufffd", text)


def escape(json: bytes) -> list[bytes]:
    """JSON text as the inside of a JSON string, in pieces. It is never decoded."""
    if len(json) > _PIECE:
        starts = range(0, len(json), _PIECE)
        return [piece for start in starts for piece in escape(json[start : start + _PIECE])]
    for character, escaped in _ESCAPES:
        json = json.replace(character, escaped)
    return [json]


def is_text(value: object) -> TypeGuard[Text]:
    return isinstance(value, (str, Raw, Utf8))


def join_escaped(texts: Iterable[Text]) -> bytes:
    """Texts as the inside of one JSON string."""
    return b"".join([_inside(each) for each in texts])


def _inside(text: Text) -> memoryview:
    # Not one expression, in which mypyc would trust msgspec's stubs that a `Raw` is `bytes`.
    if isinstance(text, Raw):
        return memoryview(text)[1:-1]
    return memoryview(encode(text))[1:-1]


def join_utf8(texts: Iterable[Text]) -> bytes:
    return b"".join(
        [each.data if isinstance(each, Utf8) else as_str(each).encode() for each in texts]
    )


def as_str(text: Text) -> str:
    if isinstance(text, str):
        return text
    return text.data.decode() if isinstance(text, Utf8) else _decode_str(text)


def cut(text: Text, most: int) -> Text:
    """Its first characters. Little more than those is decoded, and only to count them."""
    if not isinstance(text, Raw):
        return as_str(text)[:most]
    if len(text) <= most:  # It has no more characters than bytes.
        return text
    string, start, found = _inside(text), 0, 0
    while start < len(string):
        # The characters still wanted are taken to be as long as those so far, and a little longer.
        length = (most - found) * start * 9 // (8 * found) if found else most
        end = min(start + max(length, 2 * _LONGEST_CHARACTER), len(string))
        piece, stop = _decode_up_to(string, start, end)
        if found + len(piece) >= most:
            return Raw(b"".join([b'"', string[:start], encode(piece[: most - found])[1:]]))
        start, found = stop, found + len(piece)
    return text


def _decode_up_to(string: memoryview, start: int, end: int) -> tuple[str, int]:
    """The characters from `start` that are whole before `end`, and where the next one begins."""
    for stop in range(end, end - _LONGEST_CHARACTER, -1):
        if stop == len(string) or string[stop] & 0xC0 != 0x80:  # not inside a character of UTF-8
            try:
                return _decode_str(b"".join([b'"', string[start:stop], b'"'])), stop
            except msgspec.DecodeError:  # inside an escape
                pass
    raise msgspec.DecodeError("not a JSON string")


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
        [cause] = error.errors(include_url=False, include_context=False, include_input=False)
        return cause["type"] != "string_unicode"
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
    if _is_deeper(value, MAX_NESTING):
        raise _too_deep()
    return value


def decode_reply(text: bytes) -> dict[str, Any]:
    """An upstream's JSON object, whole. It raises what msgspec raises."""
    return _decode_reply(text)


def decode_object(text: bytes) -> dict[str, Any]:
    value = decode(text)
    if type(value) is not dict:
        raise _invalid("is JSON of another kind")
    return value


def _is_deeper(value: object, levels: int) -> bool:
    if isinstance(value, dict):
        return not levels or any(_is_deeper(each, levels - 1) for each in value.values())
    if isinstance(value, list):
        return not levels or any(_is_deeper(each, levels - 1) for each in value)
    return False


def _too_deep() -> Refusal:
    return _invalid(f"is nested more than {MAX_NESTING} levels deep")


def _invalid(cause: str) -> Refusal:
    return Refusal("INVALID_JSON", f"The body {cause}; send a JSON object", rule="json")
