"""From a token tree back to Markdown."""

import re
from collections.abc import Iterable, Sequence

from markdown_it.tree import SyntaxTreeNode

LISTS = ("bullet_list", "ordered_list")

_BLOCK_START = re.compile(
    r"^[ \t]*+(\d{1,9}(?=[.)](?:\s|$))|(?=(?:#{1,6}|[-+*])(?:\s|$)|>|~~~|```++[^`\n]*+$|[-=_*:| \t]++$))",
    re.MULTILINE,
)
_RULES = {"text-align:left": ":--", "text-align:center": ":-:", "text-align:right": "--:"}


class Writer:
    """Writes blocks in a regular form, around their inline source. A platform's dialect overrides parts."""

    def blocks(self, nodes: Iterable[SyntaxTreeNode]) -> str:
        written: list[str] = []
        tight = False
        for node in nodes:
            written += ["\n" if tight and node.type in LISTS else "\n\n", self.block(node)]
            tight = node.type == "paragraph" and node.hidden
        return "".join(written[1:])

    def block(self, node: SyntaxTreeNode) -> str:
        match node.type:
            case "paragraph":
                return self.paragraph(self.inline(node[0]))
            case "heading":
                return self.heading(self.inline(node[0]).replace("\n", " "), int(node.tag[1]))
            case "fence" | "code_block":
                return self.code(node.content, node.info.strip())
            case "blockquote":
                return self.quote(self.blocks(node.children))
            case "bullet_list" | "ordered_list":
                return "\n".join(self.item(mark, self.blocks(item.children)) for mark, item in items(node))
            case "table":
                return self.table(node, [self.cells(row) for row in rows(node)])
            case _:
                return self.rule()

    def inline(self, node: SyntaxTreeNode) -> str:
        return node.content

    def paragraph(self, text: str) -> str:
        """Escapes whatever would start another kind of block."""
        return _BLOCK_START.sub(r"\1\\", text.strip())

    def heading(self, text: str, level: int) -> str:
        return f"{'#' * level} {text}{' #' if text.endswith('#') else ''}"

    def code(self, content: str, info: str) -> str:
        mark = "~" if "`" in info else "`"
        longest = max(map(len, re.findall(f"{mark}+", content)), default=0)
        fence = mark * max(3, longest + 1)
        return "\n".join(
            [fence + (" " if info[:1] == mark else "") + info, content.removesuffix("\n"), fence]
        )

    def quote(self, text: str) -> str:
        return "> " + text.replace("\n", "\n> ")

    def item(self, mark: str, text: str) -> str:
        return f"{mark} " + text.replace("\n", "\n" + " " * (len(mark) + 1))

    def cells(self, row: SyntaxTreeNode) -> list[str]:
        return [self.inline(cell[0]) for cell in row.children]

    def table(self, node: SyntaxTreeNode, cells: Sequence[Sequence[str]]) -> str:
        """`cells` starts with the header."""
        rule = [_RULES.get(str(cell.attrs.get("style")), "---") for cell in node[0][0].children]
        lines = (" | ".join(cell.replace("|", "\\|") for cell in row) for row in (cells[0], rule, *cells[1:]))
        return "\n".join(f"| {line} |" for line in lines)

    def rule(self) -> str:
        return "___"  # Dashes or stars could be read as a heading's underline or a list's mark.


def items(node: SyntaxTreeNode) -> list[tuple[str, SyntaxTreeNode]]:
    """A list's items with their marks, numbered as a reader sees them."""
    if node.type == "bullet_list":
        return [(node.markup, item) for item in node.children]
    numbered = enumerate(node.children, int(node.attrs.get("start", 1)))
    return [(f"{min(number, 999_999_999)}{node.markup}", item) for number, item in numbered]


def rows(table: SyntaxTreeNode) -> list[SyntaxTreeNode]:
    """The header, then the body."""
    return [row for section in table.children for row in section.children]
