"""The base of every mapping in a policy file: it reports each mistake by line, and reads on."""

import ast
import inspect
import re
import sys
from collections.abc import Callable, Iterable
from functools import cache
from itertools import pairwise
from typing import Any, ClassVar, Self, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    GetJsonSchemaHandler,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    create_model,
    field_validator,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema
from pydantic_core import CoreSchema, ErrorDetails, PydanticUseDefault

from proxy.errors import closest, listing, shorten, suggestion
from proxy.policy.problems import Place
from proxy.policy.source.context import Context
from proxy.policy.source.document import Map, Node, Scalar, Seq, is_null
from proxy.policy.source.scalars import context_of, written_as
from proxy.policy.syntax import Setting

# A mistake in one of these is reported without its value.
_SECRETIVE = ("key", "secret", "token", "bearer", "url", "sha256", "endpoint", "issuer")
_OWN = ("source", "unread")


class _NoMapping(Map):
    """Stands in where a mapping was needed and something else was found."""


@cache
def _docstrings(module: str) -> dict[str, dict[str, str]]:
    """The text under each annotated attribute, by the names of its class and of the attribute."""
    return {
        kind.name: {
            ast.unparse(key.target): inspect.cleandoc(text)
            for key, below in pairwise(kind.body)
            if isinstance(key, ast.AnnAssign)
            and isinstance(below, ast.Expr)
            and isinstance(text := getattr(below.value, "value", None), str)
        }
        for kind in ast.parse(inspect.getsource(sys.modules[module])).body
        if isinstance(kind, ast.ClassDef)
    }


class Section(BaseModel):
    """A key with a wrong value takes its default, so that the checks after it can still run."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    REQUIRED: ClassVar[tuple[str, ...]] = ()
    IS_SECRETIVE: ClassVar[bool] = False  # whether no error may show one of its values
    SHORT_FORMS: ClassVar[list[dict[str, Any]]] = []  # JSON Schemas of what `expand` takes

    source: SkipJsonSchema[Any]
    unread: SkipJsonSchema[Any]  # keys already reported: nothing may be concluded from them

    def __init_subclass__(cls) -> None:
        """The text under a key describes it. pydantic's own search for that took 80 ms a start."""
        for key, about in _docstrings(cls.__module__).get(cls.__name__, {}).items():
            setattr(cls, key, Field(vars(cls)[key], description=about))

    @classmethod
    def read(cls, node: Node, context: Context) -> Self:
        return cls.model_validate(node, context=context)

    @classmethod
    def expand(cls, node: Node) -> Node:
        """Write a short form out as a mapping."""
        return node

    def at(self, *keys: str) -> Place:
        """The line of a key, or of a key inside it, or else the nearest line above."""
        node = self.source
        place: Place = node.place
        for key in keys:
            if isinstance(node, Map) and key in node:
                place, node = node.at(key), node[key]
            elif isinstance(node, Seq):
                place = node.places.get(key, place)
        return place

    @property
    def is_mapping(self) -> bool:
        """If the file has no mapping here, that was reported, so missing keys need no report."""
        return not isinstance(self.source, _NoMapping)

    def has(self, key: str) -> bool:
        """Whether the file gives the key, rightly or wrongly."""
        return key in self.source or key in self.unread

    def given(self, *keys: str) -> list[str]:
        return [key for key in keys if self.has(key)]

    def readable(self, *keys: str) -> list[str]:
        return [key for key in keys if key in self.source and key not in self.unread]

    def stated(self, settings: Iterable[Setting]) -> dict[str, Any]:
        """The values of those of a rule's settings that the file gives."""
        return {
            key: value
            for each in settings
            if (key := each.key) in self.source and key not in self.unread
            if (value := getattr(self, key)) is not None
        }

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, node: Node, info: ValidationInfo) -> dict[str, Any]:
        context, node = context_of(info), cls.expand(node)
        keys = [*_keys(cls).values()]
        if not isinstance(node, Map):
            found = "nothing" if is_null(node) else "text" if isinstance(node, Scalar) else "a list"
            context.error(node.place, f"found {found}; write a mapping with {listing(keys)}")
            return {"source": _NoMapping(node.place), "unread": set()}
        unread = set()
        for key in node.keys() - keys:
            name = re.split("[:= ]", key)[0]  # the rest may be a value, and secret
            context.error(node.at(key), f"{_unknown(key, name, node, keys)}; use {listing(keys)}")
            if (meant := closest(name, keys)) and meant not in node:
                unread.add(meant)
        for key in cls.REQUIRED:
            if key not in node and key not in unread:
                about = cls.model_fields[key].description
                context.error(node.place, f"{key} is missing; add it. {about}")
        return {**node, "source": node, "unread": unread}

    @field_validator("*", mode="wrap")
    @classmethod
    def _check_value(
        cls, node: Any, validate: ValidatorFunctionWrapHandler, info: ValidationInfo
    ) -> Any:
        if (name := str(info.field_name)) in _OWN:
            return node
        key, context = _keys(cls)[name], context_of(info)
        if is_null(node):
            # An empty list may be left blank, unless blank would quietly allow everything.
            if key in cls.REQUIRED or cls.model_fields[name].default not in ((), {}, frozenset()):
                context.error(info.data["source"].at(key), f"{key} is blank; give it a value")
                info.data["unread"].add(key)
            raise PydanticUseDefault
        try:
            if isinstance(node, Scalar):
                return validate(node)
            if (memo := (cls, key, id(node))) not in context.memo:
                # The node is kept too, so that no other object can get its id.
                context.memo[memo] = node, validate(node)
            return context.memo[memo][1]
        except ValidationError as failure:
            for error in failure.errors():
                place = getattr(error["input"], "place", node.place)
                context.error(place, _explain(key, error, cls.IS_SECRETIVE))
            info.data["unread"].add(key)
            raise PydanticUseDefault from None

    @classmethod
    def __get_pydantic_json_schema__(
        cls, core_schema: CoreSchema, handler: GetJsonSchemaHandler
    ) -> dict[str, Any]:
        schema = handler.resolve_ref_schema(handler(core_schema))
        if "properties" in schema:
            schema.update(required=[*cls.REQUIRED], additionalProperties=False)
            if cls.SHORT_FORMS:
                whole = schema.copy()
                schema.clear()
                schema["anyOf"] = [*cls.SHORT_FORMS, whole]
        return schema


@cache
def _keys(section: type[Section]) -> dict[str, str]:
    """Each key as a file spells it, by the name of its attribute."""
    fields = section.model_fields
    return {name: fields[name].alias or name for name in fields if name not in _OWN}


S = TypeVar("S", bound=Section)


def with_settings(settings: Iterable[Setting]) -> Callable[[type[S]], type[S]]:
    """Gives a section a key for each setting, so that a new rule needs no change here."""
    keys: dict[str, Any] = {
        each.key: (written_as(each.syntax), Field(each.default, description=each.about))
        for each in settings
    }
    return lambda section: create_model(section.__name__, __base__=section, **keys)


def _unknown(key: str, name: str, node: Map, keys: list[str]) -> str:
    if name != key and name in keys:
        return f"{name} runs into its value (put a colon and a space after it)"
    hint = suggestion(name, keys)
    if not hint and is_null(node[key]):  # as in {THE-SECRET}
        return "found a word with no value"
    shown = shorten(name)
    return f"unknown key {shown if shown.isprintable() else ascii(shown)}{hint}"


def _explain(key: str, error: ErrorDetails, is_secret: bool) -> str:
    is_secret = is_secret or any(word in key for word in _SECRETIVE)
    # If the value of one name in a mapping is wrong, the message names it too.
    if not is_secret and "[key]" not in error["loc"]:
        key = ".".join([key, *(shorten(name) for name in error["loc"] if isinstance(name, str))])
    if error["type"] != "value_error":
        shape = "a mapping of names" if error["type"] == "dict_type" else "a list"
        return f"{key} has the wrong shape; write {shape}"
    value = error["input"]
    shown = isinstance(value, Scalar) and not is_secret
    subject = f"{key}: {shorten(value)!r}" if shown else key
    return f"{subject} {error['ctx']['error']}"
