"""A file in, a policy whose tests pass out."""

from dataclasses import replace
from pathlib import Path

from proxy.errors import Failure
from proxy.policy import tests
from proxy.policy.compiler.names import Names
from proxy.policy.compiler.policy import compile_policy
from proxy.policy.language import PolicySection
from proxy.policy.loading import Loading, Reader, read_file
from proxy.policy.model import Policy
from proxy.policy.problems import InvalidPolicy


def load(path: Path, *, serving: bool = False, read: Reader = read_file) -> Policy:
    """Raises `InvalidPolicy` with every error. What is unset is an error only when `serving`."""
    loading = Loading(path, serving, read)
    try:
        document = loading.parse(path)
    except OSError as error:
        raise Failure(f"{path}: cannot be read ({error.strerror}); give a policy file") from None
    if document is None:
        raise InvalidPolicy(loading)
    root = PolicySection.read(document, loading)
    names = Names(root, loading)
    policy = compile_policy(root, names)
    for test in root.tests:
        tests.check_shape(test, names)
    if not loading.errors:  # rules with mistakes in them would fail tests for the wrong reason
        for test in root.tests:
            tests.run(test, policy, names)
    if loading.errors:
        raise InvalidPolicy(loading)
    return replace(policy, tests=len(root.tests), warnings=tuple(sorted(loading.warnings)))
