"""Loading a policy file: parse it, compile it and run its tests."""

from dataclasses import replace
from pathlib import Path

from proxy.errors import Failure
from proxy.policy.analysis import tests
from proxy.policy.compiler.issuers import check_public_issuers
from proxy.policy.compiler.names import Names
from proxy.policy.compiler.policy import compile_policy
from proxy.policy.compiler.teams import check_look_alikes
from proxy.policy.model import Policy
from proxy.policy.problems import InvalidPolicy
from proxy.policy.source.context import Context, Reader, read_file
from proxy.policy.source.language import PolicySection


def load_shadow(path: Path, *, serving: bool = False, read: Reader = read_file) -> Policy | None:
    """None if the file is missing, which is how a shadow is turned off."""
    if path.exists() and not path.is_file():  # Opening a pipe could wait for ever.
        raise Failure(f"{path}: is not a file; give shadow a policy file")
    try:
        read(path)
    except FileNotFoundError:
        return None
    except OSError:
        pass  # The load says what is wrong.
    return load(path, serving=serving, read=read)


def load(path: Path, *, serving: bool = False, read: Reader = read_file) -> Policy:
    """Raises `InvalidPolicy` with every error. Unset secrets are errors only when `serving`."""
    context = Context(path, serving, read)
    try:
        document = context.parse(path)
    except OSError as error:
        raise Failure(f"{path}: cannot be read ({error.strerror}); give a policy file") from None
    if document is None:
        raise InvalidPolicy(context)
    root = PolicySection.read(document, context)
    names = Names(root, context)
    policy = compile_policy(root, names)
    check_look_alikes(names)
    check_public_issuers(policy, names)
    for test in root.tests:
        tests.check_shape(test, names)
    if not context.errors:  # rules with mistakes in them would fail tests for the wrong reason
        for test in root.tests:
            tests.run(test, policy, names)
    if context.errors:
        raise InvalidPolicy(context)
    return replace(policy, tests=len(root.tests), warnings=tuple(sorted(context.warnings)))
