"""What a question asks the index for."""

import re
from dataclasses import dataclass
from typing import Self

from agent_core.words import words

_MAX_CHARACTERS = 4000
_MAX_TERMS = 48
_MAX_IDENTIFIERS = 12
_IDENTIFIER = re.compile(r"\w+", re.ASCII)
_INNER_UNDERSCORE = re.compile(r"(?<=[^_])_(?=[^_])")
_FILLER_TEXT = """
    a about an and any are as at be been by can code could defined did do does explain find for from has
    have how i if implemented in into is it its me my of on or our please s should show tell than that
    the their them there these they this those to us was we were what when where which while who why will
    with would you your
    的 了 吗 呢 是 在 和 与 有 我 你 请 请问 这 那 这个 那个 哪 哪里 哪儿 哪个 哪些 什么 为什么 怎么 怎样 如何
    一下 代码 实现 定义
"""
_FILLER = frozenset(_FILLER_TEXT.split())


def name_terms(name: str) -> tuple[str, str]:
    """Terms for a whole name: as it is spelt, and as round_half_even and roundHalfEven both are."""
    return f"={name}", _INNER_UNDERSCORE.sub("", name).lower()


@dataclass(frozen=True)
class Query:
    terms: tuple[str, ...]
    names: tuple[str, ...]  # plain words as they were written, any of which may name a definition
    compounds: dict[str, str]  # identifiers of several words, each with those words as a phrase

    @classmethod
    def parse(cls, text: str) -> Self:
        text = text[:_MAX_CHARACTERS]
        every = list(dict.fromkeys(words(text)))
        terms = ([term for term in every if term not in _FILLER] or every)[:_MAX_TERMS]
        identifiers = {name: words(name) for name in _IDENTIFIER.findall(text)}
        names = [name for name, parts in identifiers.items() if len(parts) == 1 and parts[0] in terms]
        compounds = [(name, " ".join(parts)) for name, parts in identifiers.items() if len(parts) > 1]
        return cls(tuple(terms), tuple(names[:_MAX_TERMS]), dict(compounds[:_MAX_IDENTIFIERS]))
