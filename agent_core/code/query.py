"""What a question asks the index for."""

import re
from dataclasses import dataclass
from typing import Self

from agent_core.words import words

_MAX_CHARACTERS = 4000
_MAX_TERMS = 48
_MAX_IDENTIFIERS = 12
_IDENTIFIER = re.compile(r"\w+", re.ASCII)
_FILLER_TEXT = """
    a about an and any are as at be been by can code could defined did do does explain find for from has
    have how i if implemented in into is it its me my of on or our please s should show tell than that
    the their them there these they this those to us was we were what when where which while who why will
    with would you your
    的 了 吗 呢 是 在 和 与 有 我 你 请 请问 这 那 这个 那个 哪 哪里 哪儿 哪个 哪些 什么 为什么 怎么 怎样 如何
    一下 代码 实现 定义
"""
_FILLER = frozenset(_FILLER_TEXT.split())


def fold(name: str) -> str:
    """One term for a whole name, however it is spelt: round_half_even and roundHalfEven are one."""
    return name.replace("_", "").lower()


@dataclass(frozen=True)
class Query:
    terms: tuple[str, ...]
    phrases: tuple[str, ...]  # the parts of each compound identifier, which should be found side by side
    names: tuple[str, ...]  # whatever might be the name of a definition

    @classmethod
    def parse(cls, text: str) -> Self:
        text = text[:_MAX_CHARACTERS]
        every = list(dict.fromkeys(words(text)))
        terms = ([term for term in every if term not in _FILLER] or every)[:_MAX_TERMS]
        parts = {fold(name): words(name) for name in _IDENTIFIER.findall(text)}
        compounds = [name for name in parts if len(parts[name]) > 1][:_MAX_IDENTIFIERS]
        return cls(
            terms=tuple(terms),
            phrases=tuple(" ".join(parts[name]) for name in compounds),
            names=(*compounds, *(name for name in parts if name in terms and name not in compounds)),
        )
