"""The base of every mapping in a policy file: it reports each mistake by line, and reads on."""

from typing import Any, ClassVar, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    GetJsonSchemaHandler,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema
from pydantic_core import CoreSchema, ErrorDetails, PydanticUseDefault

from proxy.errors import listing, shorten, suggestion
from proxy.policy.document import Map, Node, Scalar, is_null
from proxy.policy.loading import Loading
from proxy.policy.problems import Place
from proxy.policy.scalars import loading_of

# A mistake in one of these is reported without its value.
_SECRETIVE = ("key", "secret", "token", "bearer", "url", "sha256", "endpoint", "issuer")


class Section(BaseModel):
    """A key with a wrong value takes its default, so that the checks after it can still run."""

    model_config = ConfigDict(frozen=True, defer_build=True, use_attribute_docstrings=True)

    REQUIRED: ClassVar[tuple[str, ...]] = ()
    SHORT_FORMS: ClassVar[list[dict[str, Any]]] = []  # JSON Schemas of what `expand` takes

    source: SkipJsonSchema[Any]

    @classmethod
    def read(cls, node: Node, loading: Loading) -> Self:
        return cls.model_validate(node, context=loading)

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
            elif isinstance(node, list):
                place = next((item.place for item in node if item == key), place)
        return place

    def has(self, key: str) -> bool:
        """Whether the file gives the key, rightly or wrongly."""
        return key in self.source

    def given(self, *keys: str) -> list[str]:
        return [key for key in keys if key in self.source]

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, node: Node, info: ValidationInfo) -> dict[str, Any]:
        loading, node = loading_of(info), cls.expand(node)
        keys = [key for key in cls.model_fields if key != "source"]
        if not isinstance(node, Map):
            found = "nothing" if is_null(node) else "text" if isinstance(node, Scalar) else "a list"
            loading.error(node.place, f"found {found}; write a mapping with {listing(keys)}")
            return {"source": Map(node.place)}
        for key in node.keys() - keys:
            hint = suggestion(key, keys) or (" (put a space after the colon)" if ":" in key else "")
            shown = shorten(key.partition(":")[0])
            shown = shown if shown.isprintable() else ascii(shown)
            loading.error(node.at(key), f"unknown key {shown}{hint}; use {listing(keys)}")
        for key in cls.REQUIRED:
            if key not in node:
                about = cls.model_fields[key].description
                loading.error(node.place, f"{key} is missing; add it. {about}")
        return {**node, "source": node}

    @field_validator("*", mode="wrap")
    @classmethod
    def _check_value(
        cls, node: Any, validate: ValidatorFunctionWrapHandler, info: ValidationInfo
    ) -> Any:
        key, loading = str(info.field_name), loading_of(info)
        if key == "source":
            return node
        if is_null(node):
            # An empty list may be left blank, unless blank would quietly allow everything.
            if key in cls.REQUIRED or cls.model_fields[key].default not in ((), {}, frozenset()):
                loading.error(info.data["source"].at(key), f"{key} is blank; give it a value")
            raise PydanticUseDefault
        try:
            if isinstance(node, Scalar):
                return validate(node)
            if (memo := (cls, key, id(node))) not in loading.memo:
                loading.memo[memo] = node, validate(node)  # the node too, to keep its id taken
            return loading.memo[memo][1]
        except ValidationError as failure:
            for error in failure.errors():
                loading.error(getattr(error["input"], "place", node.place), _explain(key, error))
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


def _explain(key: str, error: ErrorDetails) -> str:
    if error["type"] != "value_error":
        shape = "a mapping of names" if error["type"] == "dict_type" else "a list"
        return f"{key} has the wrong shape; write {shape}"
    value = error["input"]
    shown = isinstance(value, Scalar) and not any(word in key for word in _SECRETIVE)
    subject = f"{key}: {shorten(value)!r}" if shown else key
    return f"{subject} {error['ctx']['error']}"
