"""What one load of a policy reads from, and what it has found so far."""

import hashlib
import os
import re
from pathlib import Path
from typing import Any, Protocol

from proxy.credentials import secret_text
from proxy.policy.problems import Place, Problems
from proxy.policy.source import document
from proxy.policy.source.document import Map, Node, Scalar

_FORMS = "text, {env: NAME}, {env: NAME, default: VALUE} or {file: PATH}"
_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_SHELL_VARIABLE = re.compile(r"\$\{[A-Za-z_].*\}|^\$[A-Z_][A-Z0-9_]*$")


class Reader(Protocol):
    def __call__(self, path: Path, /, most: int = ...) -> bytes: ...


def read_file(path: Path, most: int = document.MAX_FILE) -> bytes:
    """One byte past the limit is enough to refuse a file."""
    with path.open("rb") as file:
        return file.read(most + 1)


class Context(Problems):
    def __init__(self, path: Path, serving: bool, read: Reader) -> None:
        super().__init__()
        self.serving = serving
        self.digest = hashlib.sha256()
        self.memo: dict[object, Any] = {}  # so that an anchor is worked on once, however often used
        self.folder = path.parent
        self.read = read

    def path(self, name: str) -> Path:
        return self.folder / name

    def parse(self, path: Path) -> Node | None:
        text = self.read(path)
        self.digest.update(text)
        return document.parse(text, str(path), self)

    def resolve(self, node: Node) -> str | None:
        """The text of a scalar, `{env:}` or `{file:}`. None if it cannot be had on this machine."""
        if isinstance(node, Scalar):
            # Taken as it stands, `$NAME` itself would become the secret.
            if _SHELL_VARIABLE.search(node):
                raise ValueError("holds a $ variable, which is not expanded; write {env: NAME}")
            return node.strip()
        if isinstance(node, Map) and all(isinstance(value, Scalar) for value in node.values()):
            # A wrong name is not shown, since it may be the secret itself.
            if "env" in node and not _VARIABLE.fullmatch(str(node["env"])):
                raise ValueError("names no variable; give env a name such as FIRECRAWL_API_KEY")
            if node.keys() == {"env", "default"}:
                default = "" if document.is_null(node["default"]) else str(node["default"])
                return os.environ.get(str(node["env"]), "").strip() or default
            if node.keys() == {"env"}:
                if (name := str(node["env"])) in os.environ:
                    return os.environ[name].strip()
                self.lack(node.place, f"{name} is not set; set it, or add a default")
                return None
            if node.keys() == {"file"}:
                try:
                    return secret_text(self.read(self.path(str(node["file"]))))
                except OSError as error:
                    self.lack_file(node.place, str(node["file"]), error)
                    return None
        raise ValueError(f"has the wrong shape; write {_FORMS}")

    def lack(self, place: Place, message: str) -> None:
        """Report something missing. It only warns offline, where secrets are often not at hand."""
        (self.error if self.serving else self.warn)(place, message)

    def lack_file(self, place: Place, name: str, error: OSError) -> None:
        advice = "give a readable file, relative to the policy"
        self.lack(place, f"cannot read {name} ({error.strerror}); {advice}")
