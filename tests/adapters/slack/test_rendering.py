import pytest
from hypothesis import given
from hypothesis import strategies as st

from adapters.markdown import parse
from adapters.slack.rendering import render
from tests.fakes import slack_display as display

MENTIONS = ["<!channel>", "<!here|here>", "<!everyone>", "<!subteam^S1|ops>", "<@U1>", "<@W1|ann>"]
PLACES = [
    "{}",
    "`{}`",
    "```\n{}\n```",
    "```{}\ncode\n```",
    "    {}",
    "# {}",
    "> - **{}**",
    "a | b\n--|--\n{} | `x`",
    "[{}](https://example.com)",
    "[x](https://example.com/{})",
    "[x]({})",
    '[x](https://example.com "{}")',
    "![{}](https://example.com)",
    "[1]: {}",
    "\\{}",
]


def forms(markdown):
    rendered = render(markdown)
    rich = {"text": rendered.preview, "blocks": [{"type": "markdown", "text": rendered.markdown}]}
    inert = {"unfurl_links": False, "unfurl_media": False}
    return rich | inert, {"text": rendered.mrkdwn} | inert


def assert_inert(markdown):
    for form in forms(markdown):
        assert not display.notified(form) and not display.fetched(form), form


@pytest.mark.parametrize("mention", MENTIONS)
def test_a_mention_notifies_no_one_wherever_it_stands(mention):
    assert display.notified({"text": mention})
    for place in PLACES:
        assert_inert(place.format(mention))


@pytest.mark.parametrize(
    "markdown",
    [
        "&lt;!channel&gt;",
        "&#60;@U1&#62;",
        "[x](@U1)",
        "![](@U1)",
        "[x](!here)",
        "\\![x](https://example.com)",
    ],
)
def test_a_disguised_mention_or_image_is_inert_too(markdown):
    assert_inert(markdown)


FRAGMENTS = [
    *MENTIONS,
    *"<>!@`*_[]()|\\\n ",
    "channel",
    "U1",
    "&lt;",
    "```",
    "](https://example.com)",
    "\ud83d",
]


@given(
    st.lists(st.sampled_from([*FRAGMENTS, "\n|-|\n", "> ", "- ", "![", "](@U1)"]), max_size=30).map("".join)
)
def test_no_mixture_of_markup_notifies_anyone(markdown):
    assert_inert(markdown)


def test_a_broadcast_word_is_broken_in_prose_and_kept_in_code():
    rendered = render("@channel `@channel` ann@here.example")
    assert rendered.markdown == rendered.mrkdwn == "@\u200bchannel `@channel` ann@here.example"


@pytest.mark.parametrize(
    "code",
    [
        "a < b && c > d",
        "List<T>",
        "<!DOCTYPE html>",
        "<!-- x -->",
        "List<@NonNull T>",
        "&lt; *p_ \\n",
        "x<#T#>",
    ],
)
def test_ordinary_code_stays_exact(code):
    markdown = f"`{code}`\n\n```\n{code}\n```"
    rendered = render(markdown)
    assert rendered.markdown == markdown
    assert "\u200b" not in rendered.mrkdwn and display.seen({"text": rendered.mrkdwn}) == markdown


def test_markdown_keeps_its_structure():
    markdown = (
        "## Title\n\n**bold** _em_ ~~old~~ snake_case `` a`b `` [`a.py:1`](https://example.com/a?x=1&y=2#L1)\n\n"
        "3. one\n   - inner\n4. two\n\n> quoted\n\n````py\n```\n````\n\n"
        "| a | b |\n| :-- | --: |\n| `x\\|y` | 2 |"
    )
    assert render(markdown).markdown == markdown.replace("`` a`b ``", "``a`b``")


@given(st.text("ab *_`[]()<>&;#!\\~-+.1|", min_size=1, max_size=20))
def test_literal_text_reads_back_the_same(text):
    source = "".join(f"&#{ord(character)};" for character in text)
    read = parse(render(source).markdown).walk()
    assert "".join(node.content for node in read if node.type == "text") == text.strip()


@pytest.mark.parametrize(
    ("markdown", "mrkdwn"),
    [
        ("# Title\n**b** *i* ~~s~~", "*Title*\n\n*b* _i_ ~s~"),
        ("[a > b](https://example.com/?x=1&y=|)", "<https://example.com/?x=1&amp;y=%7C|a &gt; b>"),
        ("![](https://example.com/a.png)", "<https://example.com/a.png|https://example.com/a.png>"),
        ("[the file](src/a.py)", "the file (src/a.py)"),
        ("pkg/__init__.py", "pkg/__init__.py"),
        ("- a\n  1. b\n- c", "• a\n    1. b\n• c"),
        ("> a\n> b", "> a\n> b"),
        ("- run\n  ```sh\n  make\n    all\n  ```", "• run\n    \n    ```\nmake\n  all\n```"),
        ("````\n```\n````", "```\n`\u200b``\n```"),
        ("名字 | n\n--|--\n**a** | `1`", "```\n名字 | n\n---- | -\na    | 1\n```"),
    ],
)
def test_the_plain_form_is_mrkdwn(markdown, mrkdwn):
    assert render(markdown).mrkdwn == mrkdwn


def test_a_bare_address_gets_no_backslash():
    assert render("https://example.com/pkg/__init__.py").markdown == "https://example.com/pkg/__init__.py"


def test_the_notification_is_a_short_line_without_markup():
    assert render("# Title\n\n**a** < `b`").preview == "Title a &lt; b"
    assert render("word " * 1000).preview == "word " * 40 + "…"
