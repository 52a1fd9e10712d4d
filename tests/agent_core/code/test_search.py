import asyncio

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent_core.code import Codebase, CodeError, Hit
from agent_core.code.chunks import cut, defined_name
from agent_core.code.search.ranking import _RARELY_CALLED
from tests.agent_core.code.repos import INVOICE, Repo

SHOP = {
    "billing/invoice.py": "".join(f"SETTING_{n} = {n}\n" for n in range(100)) + INVOICE,
    "billing/report.py": "from invoice import round_half_even\n\n" + "print(round_half_even(1))\n" * 3,
    "tests/test_invoice.py": "def test_round_half_even():\n    assert round_half_even(50) == 0.5\n",
    "web/session.ts": "export function refreshAccessToken(user) {\n  return retry(connect(user));\n}\n",
    "docs/部署 指南.md": "# 部署\n\n数据库连接池的大小由环境变量决定。\n",
    "docs/notes.txt": "A lighthouse\r\nwith\x0cform feed\r\nand a keeper\r\n",
    "Dockerfile": "FROM scratch\n",
    "README.md": "# Shop\nInvoices are rounded half to even.\n",
}
TINY = {"kiosk.py": "def open_turnstile():\n    return retry(1)\n"}


@pytest.fixture(scope="module")
def snapshots(tmp_path_factory):
    folder = tmp_path_factory.mktemp("search")
    sources = [str(Repo(folder / "shop", SHOP)), str(Repo(folder / "tiny", TINY))]

    async def build():
        async with Codebase(sources, folder / "cache") as codebase:
            both = await codebase.snapshot()
            await both.search("anything")
            return both, await codebase.snapshot(frozenset({"shop"}))

    return asyncio.run(build())


@pytest.mark.parametrize(
    ("query", "path", "first_line"),
    [
        ("where is round_half_even?", "billing/invoice.py", "def round_half_even(cents):"),
        ("roundHalfEven 在哪里定义?", "billing/invoice.py", "def round_half_even(cents):"),
        ("What is Invoice?", "billing/invoice.py", "class Invoice(Document):"),
        ("how are tokens refreshed", "web/session.ts", "export function refreshAccessToken(user) {"),
        ("连接池怎么配置", "docs/部署 指南.md", "数据库连接池的大小由环境变量决定。"),
        ("show me the Dockerfile", "Dockerfile", "FROM scratch"),
        ("keeper", "docs/notes.txt", "and a keeper"),
        ("retry the turnstile", "kiosk.py", "def open_turnstile():"),
    ],
)
async def test_a_plain_question_finds_its_lines_first(query, path, first_line, snapshots):
    hits = await snapshots[0].search(query)
    best = hits[0].excerpt(query)
    assert (best.path, best.text.split("\n")[0]) == (path, first_line)
    assert (SHOP | TINY)[path].split("\n")[best.start_line - 1].rstrip() == first_line
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)


async def test_a_search_keeps_to_its_limit_and_its_repositories(snapshots):
    both, shop = snapshots
    assert len(await both.search("round half even", limit=2)) == 2
    assert await both.search("round half even", limit=0) == []
    assert {hit.repo for hit in await both.search("retry")} == {"shop", "tiny"}
    assert {hit.repo for hit in await both.search("retry", repo="tiny")} == {"tiny"}
    assert await shop.search("turnstile") == []
    with pytest.raises(CodeError, match=r"^There is no such repository\. Choose from: shop\.$"):
        await shop.search("turnstile", repo="tiny")


@settings(max_examples=40)
@given(
    st.lists(
        st.text(st.characters(exclude_categories=()), max_size=4)
        | st.sampled_from(['"', "NEAR(", " OR ", "NOT", "*", "names:", "^", "\0", "'", " round ", "\u093e"])
    ).map("".join)
)
def test_any_text_is_a_safe_query_and_every_hit_is_true(snapshots, query):
    for hit in asyncio.run(snapshots[1].search(query)):
        lines = SHOP[hit.path].replace("\r\n", "\n").split("\n")
        assert hit.text == "\n".join(lines[hit.start_line - 1 : hit.end_line])


async def test_a_very_long_query_is_answered_from_its_start(snapshots):
    hits = await snapshots[1].search("lighthouse " + " ".join(f"zq{'x' * n}_y" for n in range(300)) * 20)
    assert hits[0].path == "docs/notes.txt"


some_lines = st.lists(
    st.sampled_from(["", " ", "def f():", "    x = f()", "y" * 900]), min_size=1, max_size=200
)


@given(some_lines)
def test_chunks_cover_each_line_once(lines):
    chunks = list(cut(lines))
    assert [n for start, end, *_ in chunks for n in range(start, end + 1)] == list(range(1, len(lines) + 1))
    assert all(end - start < 60 for start, end, *_ in chunks)


@given(some_lines, st.sampled_from(["f", "x y", "", "中文"]), st.integers(1, 12))
def test_an_excerpt_is_a_true_part_of_its_hit(lines, query, size):
    part = Hit("shop", "a.py", 11, 10 + len(lines), 1.0, "\n".join(lines)).excerpt(query, size)
    assert 11 <= part.start_line <= part.end_line < part.start_line + size
    assert part.text.split("\n") == lines[part.start_line - 11 : part.end_line - 10]


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("    async def pay(self):", "pay"),
        ("func (s *Shop) Pay(n int) error {", "Pay"),
        ("pub(crate) fn pay<T>(n: T) {", "pay"),
        ("export default class Pay extends Base {", "Pay"),
        ("    public static List<Bill> pay(int n) {", "pay"),
        ("export const pay = () => 1", "pay"),
        ("MAX_PAY: int = 3", "MAX_PAY"),
        ("    total = pay(3)", None),
        ("the class of problem that we meet", None),
    ],
)
def test_a_definition_is_told_from_a_use(line, name):
    assert defined_name(line) == name


async def test_what_a_chunk_calls_is_found_without_reading_every_call(snapshots):
    def plan(db, commit_id):
        return [row[-1] for row in db.execute(f"EXPLAIN QUERY PLAN {_RARELY_CALLED}", [1, 1, 1, commit_id])]

    steps = await snapshots[0].select()[0].read_index(plan)
    assert not [step for step in steps if step.endswith("(use=?)") or step.startswith("SCAN uses")]
