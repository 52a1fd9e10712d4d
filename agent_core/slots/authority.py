"""What a turn may do. A set of authorities can be narrowed, and offers no way to widen it."""

from collections.abc import Iterable
from enum import Enum


class Authority(Enum):
    READ_ONLY = "read_only"
    REVERSIBLE_LOCAL = "reversible_local"
    CODE_EXECUTING = "code_executing"
    TRUST_MUTATING = "trust_mutating"
    IRREVERSIBLE_EXTERNAL = "irreversible_external"


class AuthoritySet:
    """Deliberately not a `frozenset`: it has no union, no order and no iteration."""

    __slots__ = ("_members",)

    def __init__(self, members: Iterable[Authority] = ()) -> None:
        self._members = frozenset(Authority(member) for member in members)

    @classmethod
    def none(cls) -> "AuthoritySet":
        return cls()

    def intersect(self, other: "AuthoritySet") -> "AuthoritySet":
        return AuthoritySet(member for member in self._members if other.contains(member))

    def contains(self, authority: Authority) -> bool:
        return authority in self._members

    def is_subset_of(self, other: "AuthoritySet") -> bool:
        return self._members <= other._members

    def __eq__(self, other: object) -> bool:
        return isinstance(other, AuthoritySet) and self._members == other._members

    def __hash__(self) -> int:
        return hash(self._members)

    def __repr__(self) -> str:
        return f"AuthoritySet({sorted(member.name for member in self._members)})"
