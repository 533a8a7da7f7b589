"""Where mypyc's Python differs from CPython's, compiled modules must keep to what both share.

The checks of the source run on either build, so that a hazard is found without a compiler.
"""

import ast
import gc
import tomllib

import pytest

from proxy.firecrawl.kinds import NUMBER
from proxy.gateway.call import Call
from proxy.wire.connection import Connection, Listener
from proxy.wire.messages import Request, Response
from tests.fuzz.rig import Rig, Transport, turn_until
from tests.fuzz.seeds import post
from tests.support.programs import ROOT

HATCH = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]
MODULES = HATCH["targets"]["wheel"]["hooks"]["custom"]["modules"]
PAUSES = (ast.Await, ast.Yield, ast.YieldFrom, ast.AsyncFor, ast.AsyncWith)


def parse(path):
    return ast.parse((ROOT / path).read_text(encoding="utf-8"))


def within(nodes, kinds):
    return [each for node in nodes for each in ast.walk(node) if isinstance(each, kinds)]


def last_name(node):
    """`dataclass` for `dataclasses.dataclass(frozen=True)`, and `Final` for `Final[int]`."""
    return ast.unparse(node).split("(")[0].split("[")[0].split(".")[-1]


def pause_while_handling(tree):
    """Compiled coroutines share the exception that is being handled, so two could swap theirs."""
    for attempt in within([tree], (ast.Try, ast.TryStar)):
        yield from within([*attempt.handlers, *attempt.finalbody], PAUSES)
    yield from within([tree], ast.AsyncWith)  # Its exit is awaited as in a `finally`.


def one_name_for_two_exceptions(tree):
    """Compiled, the name keeps the type of its first `except`, and the second is a TypeError."""
    for function in within([tree], (ast.FunctionDef, ast.AsyncFunctionDef)):
        kinds = {}
        for clause in within([function], ast.ExceptHandler):
            kind = clause.name and ast.unparse(clause.type)
            if kinds.setdefault(clause.name, kind) != kind:
                yield clause


def class_attribute_of_dataclass(tree):
    """Compiled, it turns into a field."""
    for kind in within([tree], ast.ClassDef):
        if "dataclass" in map(last_name, kind.decorator_list):
            for each in kind.body:
                is_shared = type(each) is ast.AnnAssign and last_name(each.annotation) == "ClassVar"
                if is_shared or type(each) is ast.Assign:
                    yield each


def base_that_loses_its_checks(tree):
    """Compiled, such a class loses its options, so it belongs in an interpreted module."""
    for kind in within([tree], ast.ClassDef):
        if {"BaseModel", "Struct"} & {*map(last_name, kind.bases)}:
            yield kind


def need_of_an_instance_dict(tree):
    """An instance of a compiled class has no `__dict__`."""
    for name in within([tree], (ast.Name, ast.Attribute)):
        if last_name(name) in ("__dict__", "cached_property", "vars"):
            yield name


HAZARDS = {
    pause_while_handling: [
        "try: pass\nexcept Exception: await x",
        "try: pass\nfinally:\n  if x: yield",
        "async with x: pass",
    ],
    one_name_for_two_exceptions: [
        "def f():\n  try: pass\n  except A as error: pass\n  except B as error: pass",
    ],
    class_attribute_of_dataclass: [
        "@dataclass(slots=True)\nclass A: x: ClassVar[int] = 1",
        "@dataclasses.dataclass\nclass A: x = 1",
    ],
    base_that_loses_its_checks: ["class A(msgspec.Struct, gc=False): pass"],
    need_of_an_instance_dict: ["vars(x)", "@functools.cached_property\ndef x(self): pass"],
}


@pytest.mark.parametrize("hazard", HAZARDS)
def test_no_compiled_module_has(hazard):
    assert all(any(hazard(ast.parse(example))) for example in HAZARDS[hazard])
    found = [f"{path}:{node.lineno}" for path in MODULES for node in hazard(parse(path))]
    assert not found, hazard.__doc__


def test_a_number_keeps_its_type():
    """A compiled `float` can turn 5 into 5.0, which Firecrawl would then be sent."""
    given = [5, "5", 5.0, "5.0", "2.5", 2**53 + 1, 10**400, True]
    assert repr([*map(NUMBER.read, given)]) == repr([5, 5, 5, 5, 2.5, 2**53 + 1, 10**400, None])


@pytest.mark.parametrize("path", ["/v2/search", "/strict", "/mcp", "/nowhere"])
def test_an_idle_connection_keeps_nothing_of_its_last_call(path):
    """A compiled coroutine holds on to values that have no name in its source."""

    def held():
        gc.collect()
        return sum(type(each) in (Request, Response, Call) for each in gc.get_objects())

    async def serve_one():
        written, before = [], held()
        listener = Listener(rig._service.handle, rig.state.capacity, False)
        transport = Transport(Connection(listener), written.append)
        await transport.deliver([post(path, b'{"query": "q"}')])
        await turn_until(lambda: written and not rig._upstream._tasks)
        assert held() == before
        transport.end()

    with Rig() as rig:
        rig.run(serve_one())
