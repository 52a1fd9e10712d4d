import pytest
from hypothesis import given
from hypothesis import strategies as st

from adapters.markdown import parse, split


def within(limit):
    return lambda piece: len(piece) <= limit


def nodes(markdown, *types):
    return [node for node in parse(markdown).walk() if node.type in types]


def shown(markdown):
    leaves = nodes(markdown, "text", "code_inline", "fence", "code_block")
    return "".join(node.content if node.type != "fence" else node.info + node.content for node in leaves)


def cells(markdown):
    return [[cell[0].content for cell in row.children] for row in nodes(markdown, "tr")]


def test_tables_and_strikethrough_are_understood_and_html_stays_text():
    assert cells("a | b\n--|--\n1 | 2") == [["a", "b"], ["1", "2"]]
    assert nodes("~~gone~~", "s")
    assert shown("<div>\n\nList<T> <!-- x -->") == "<div>List<T> <!-- x -->"


def test_a_reference_definition_stays_visible():
    assert "https://example.com/doc" in shown("See [1].\n\n[1]: https://example.com/doc")


@pytest.mark.parametrize(
    "nested",
    [
        "> " * 500 + "core",
        "- " * 500 + "core",
        "".join(f"{'  ' * depth}- x\n" for depth in range(60)) + "  " * 60 + "- core",
        "*" * 3000 + "core" + "*" * 3000,
        "*a " * 1000 + "[core](https://example.com)" + " a*" * 1000,
        "[" * 500 + "core" + "](u)" * 500,
        "![" * 100 + "core" + "](u)" * 100,
    ],
    ids=["quotes", "marks", "lists", "stars", "emphasis", "links", "images"],
)
def test_no_text_is_lost_to_deep_nesting(nested):
    markdown = f"{nested}\n\nafter"
    assert "core" in shown(markdown) and shown(markdown).endswith("after")
    assert "core" in "".join(map(shown, split(markdown, within(300))))


def test_a_row_keeps_its_surplus_cells():
    assert cells("| name | type |\n|--|--|\n| x | `int | None` |")[1] == ["x", "`int | None`"]


def test_short_rows_under_a_wide_header_do_not_multiply_into_cells():
    markdown = "|a" * 250 + "\n" + "|-" * 250 + "\n" + "x\n" * 250
    assert len(nodes(markdown, "td")) < 500 and shown(markdown).count("x") == 250


def test_markdown_that_fits_is_untouched_and_measured_once():
    asked = []
    assert split("*  odd\r\n\n\n", lambda piece: not asked.append(piece)) == ["*  odd\r\n\n\n"]
    assert len(asked) == 1


def test_cuts_fall_between_blocks_and_spare_code_and_tables_that_fit_alone():
    code, table = "```py\na = 1\n\nb = 2\n```", "| a | b |\n| :-: | --- |\n| 1 | 2 |"
    assert split(f"One.\n\nTwo words.\n\n{code}\n\n{table}", within(36)) == [
        "One.\n\nTwo words.",
        code,
        table,
    ]


def test_a_long_code_block_is_reopened_with_its_language_and_stays_exact():
    code = "".join(f"    line {n}\n\n```\n" for n in range(100))
    fences = [parse(piece).children for piece in split(f"````python\n{code}````", within(200))]
    assert {(len(piece), piece[0].info) for piece in fences} == {(1, "python")}
    assert "".join(piece[0].content for piece in fences) == code


def test_a_long_table_repeats_its_header():
    body = [[str(n), "a|b"] for n in range(100)]
    pieces = split("n | v\n--|--\n" + "".join(f"{n} | a\\|b\n" for n in range(100)), within(150))
    assert all(cells(piece)[0] == ["n", "v"] for piece in pieces)
    assert [row for piece in pieces for row in cells(piece)[1:]] == body


def test_a_row_too_large_for_any_table_becomes_labelled_text():
    pieces = split(f"key | value\n--|--\na | {'word ' * 50}\nb | short", within(100))
    assert pieces[0] == "key: a" and "".join(pieces).count("word") == 50
    assert cells(pieces[-1]) == [["key", "value"], ["b", "short"]]


def test_a_numbered_list_keeps_counting_across_pieces():
    assert split("1. one\n1. two\n1. three\n1. four", within(17)) == ["1. one\n2. two", "3. three\n4. four"]


def test_code_inside_a_list_inside_a_quote_stays_there():
    pieces = split("> - ```sh\n" + ">   echo hi\n" * 40 + ">   ```", within(120))
    assert all(piece.startswith("> - ```sh\n") for piece in pieces)
    assert "".join(node.content for piece in pieces for node in nodes(piece, "fence")) == "echo hi\n" * 40


def test_a_huge_line_is_cut_outside_links_and_code_spans():
    pieces = split("see [the long name](https://example.com/a) and `a b c` or **d e** " * 30, within(100))
    for kind in ("link", "code_inline", "strong"):
        assert sum(len(nodes(piece, kind)) for piece in pieces) == 30


def test_chinese_is_cut_after_its_punctuation():
    assert all(piece.endswith("。") for piece in split("这是一个完整的句子。" * 40, within(55)))


@pytest.mark.parametrize("mark", ["#", "-", ">", "1.", "~~~", "```"])
def test_a_cut_never_turns_the_middle_of_a_line_into_a_block(mark):
    pieces = split(f"{'a' * 18} {mark} rest", within(18))
    assert [shown(piece) for piece in pieces] == ["a" * 18, f"{mark} rest"]


def test_a_limit_with_no_room_is_an_error():
    with pytest.raises(ValueError, match="no room"):
        split("text", within(0))


@pytest.mark.parametrize(
    "unit", ["x", "word ", "line\n", "block\n\n", "- item\n", "> quoted\n", "    code\n"]
)
def test_the_text_measured_grows_in_step_with_the_input(unit):
    def measured(repeats):
        sizes = []
        split(unit * repeats, lambda piece: sizes.append(len(piece)) or len(piece) <= 200)
        return sum(sizes)

    assert measured(4000) < 4.5 * measured(1000)


# Only the letters carry text, and the limits count bytes, as some platforms' do.
LETTERS = "xy门😀"
MARKUP = ["\n", "\n\n", " ", "    ", "\t", "\r\n", "> ", "- ", "1. ", "# ", "```", "~~~", "`", "*", "**", "_"]
MARKUP += ["|", "\n|-|-|\n", "\n---\n", "[", "]", "]: ", "<", "\\", "\n```\n"]
documents = st.lists(
    st.tuples(st.sampled_from([*LETTERS, *MARKUP]), st.sampled_from([1, 1, 1, 1, 2, 3, 40])),
    min_size=20,
    max_size=80,
).map(lambda runs: "".join(text * times for text, times in runs))


@given(documents, st.integers(30, 200))
def test_every_piece_fits_and_every_letter_is_still_shown_in_order(markdown, limit):
    def fits(piece):
        return len(piece.encode()) <= limit

    pieces = split(markdown, fits)
    assert all(map(fits, pieces)) and pieces == split(markdown, fits)
    text = "".join(map(shown, pieces))
    assert all(text.count(letter) >= markdown.count(letter) for letter in LETTERS)
    if not nodes(markdown, "table"):  # A header moves when it becomes its cells' labels.
        remaining = iter(text)
        assert all(letter in remaining for letter in markdown if letter in LETTERS)


@given(st.text(LETTERS + " \n", min_size=50, max_size=400), st.integers(20, 80))
def test_prose_is_never_repeated(text, limit):
    pieces = split(text, within(limit))
    assert "".join("".join(map(shown, pieces)).split()) == "".join(text.split())
