"""What a file's path says about it."""

import re

_TEST = re.compile(
    r"(^|/)(tests?|testing|testdata|specs?|__tests__|e2e|fixtures)/"
    r"|(^|/)(test_[^/]*|conftest\.py|tests\.py)$|([._](test|spec)|[a-z]Tests?)\.\w+$"
)
_DERIVED = re.compile(
    r"(^|/)(vendor|node_modules|third_party|dist|generated)/"
    r"|([.-]lock(\.json|\.yaml)?|go\.sum|\.(po|pot|svg|map|snap|pb\.go)|_pb2\.py)$"
)
_PROSE = re.compile(r"\.(md|mdx|rst|txt|adoc)$")


def prominence(path: str) -> float:
    """How likely a file is to be what a question is about: source first, generated files last."""
    if _DERIVED.search(path):
        return 0.4
    if _TEST.search(path):
        return 0.7
    return 0.85 if _PROSE.search(path) else 1.0
