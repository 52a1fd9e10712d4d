import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from adapters.feishu import rendering
from tests.fakes.feishu_content import notified, read

# Like Feishu's reader, and unlike ours, this one obeys tags.
READER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
MENTIONS = [
    "<at id=all></at>",
    '<at user_id="all">everyone</at>',
    "<AT\tids=ou_a,ou_b></AT>",
    "< at email=ann@example.com></at>",
    "<at\nid=all></at>",
    "@_all",
]
PLACES = [
    "{}",
    "`{}`",
    "```\n{}\n```",
    "``` {}\ncode\n```",
    "    {}",
    "[{}](https://example.com)",
    "[x](https://example.com/{})",
    '[x](https://example.com "{}")',
    "![{}](x)",
    "> - **{}**",
    "| a |\n|---|\n| `{}` |",
]
PIECES = [
    *MENTIONS,
    *"<>`*_~[]()!|\\&#;-=\n ",
    *["at", " id=all>", "&lt;", "&#60;", "&#10;", "&amp;", "```", "\n\n", "\n> ", "\n- ", "\n|-|\n", "门"],
    *["![", "](https://example.com/a)", "](img_1)", "[]()", "<font color=red>", "<https://example.com>"],
]


def card_markdown(markdown):
    return json.loads(rendering.card(markdown).body)["body"]["elements"][0]["content"]


@pytest.mark.parametrize("mention", MENTIONS)
def test_a_mention_notifies_no_one_wherever_it_stands(mention):
    assert notified(mention)
    for place in PLACES:
        for render in (rendering.card, rendering.plain_text):
            assert read(*render(place.format(mention)), 0)["notified"] == set(), place


@settings(max_examples=500)
@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=14).map("".join))
def test_no_markdown_yields_a_mention_a_tag_or_an_image(markdown):
    assert (
        read(*rendering.card(markdown), 0)["notified"]
        == read(*rendering.plain_text(markdown), 0)["notified"]
        == set()
    )
    tokens = READER.parse(card_markdown(markdown))
    kinds = {inner.type for token in tokens for inner in (token, *(token.children or ()))}
    assert not kinds & {"html_inline", "html_block", "image"}


@pytest.mark.parametrize(
    "code",
    [
        "a < b",
        "List<T>",
        "#include <atomic>",
        "Map<At, At>",
        "if (now < at && x == 1)",
        "&lt; a@_allow **b**",
    ],
)
def test_ordinary_code_stays_exact(code):
    for markdown in (f"`{code}`", f"```cpp\n{code}\n```"):
        assert card_markdown(markdown) == markdown
        assert json.loads(rendering.plain_text(markdown).body) == {"text": markdown}


@pytest.mark.parametrize(
    "markdown",
    [
        "# Title\n\nSome **bold**, *slanted*, ~~struck~~ and `` a`b `` text.  \nNext\nline",
        "3. three\n   - inner\n\n     ```py\n     x = 1\n     ```\n4. four\n\n   more",
        "> quoted\n>\n> > twice\n\n---",
        "| a | b |\n|:-:|--:|\n| `x \\| y` | 1 \\| 2 |",
        "````\n```\ninner\n```\n````",
        "\\*not bold\\* \\_nor\\_ \\[x\\](y) \\`z\\` \\\\ &amp;lt; snake_case a < b",
        "\\# no heading\n1\\. no list\n\\- nor this",
        "Look\\![here](https://example.com/a_(b)?c=1&d=2) or <https://example.com/x_y>",
    ],
)
def test_a_card_reads_as_its_markdown_does(markdown):
    def html(source):
        return READER.render(source).replace("<p>", "").replace("</p>", "").split()

    assert html(card_markdown(markdown)) == html(markdown)


@pytest.mark.parametrize(
    ("markdown", "shown"),
    [
        ("![chart](https://example.com/c.png)", "[chart](https://example.com/c.png)"),
        ("![](https://example.com/c.png)", "[https://example.com/c.png](https://example.com/c.png)"),
        ("![chart](docs/c.png)", "chart (docs/c.png)"),
        ("[![CI](https://a.test/b.svg)](https://a.test)", "[CI (https://a.test/b.svg)](https://a.test)"),
        ("[open](lark://applink/x)", "open (lark://applink/x)"),
        ("List<T> and <font color=red>x</font>", "List<T> and <font color=red>x</font>"),
    ],
)
def test_images_odd_links_and_tags_show_as_links_or_text(markdown, shown):
    assert read(*rendering.card(markdown), 0)["text"] == shown


def test_tables_count_wherever_they_are_nested_but_not_in_code():
    table = "| a |\n|---|\n| b |\n\n"
    assert rendering.fits(table * 3 + f"```\n{table * 5}```")
    assert not rendering.fits(table * 3 + "> | a |\n> |---|\n> | b |")
