"""The ranked search within one index: a weighted sum of BM25 signals.

FTS5 judges a term's rarity within one table, and gives a term in half its rows no weight at all. So each
term is scored alone and rescaled by its rarity in all the repositories searched. That makes scores
comparable between repositories, and meaningful in small ones.
"""

import json
import math
import sqlite3
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from agent_core.code.paths import prominence
from agent_core.code.query import Query

_PHRASE_WEIGHT = 1.0
_NAME_WEIGHT = 0.25  # a plain word may name a definition by chance; a compound identifier hardly can
_COMPOUND_NAME_WEIGHT = 2.0
_PATH_WEIGHT = 0.6
_REPEAT_WEIGHT = 0.85  # for each better chunk of the same file, so that one file cannot fill the list
_CANDIDATES = 400
_PATH_CANDIDATES = 50

_SCORES = """
    WITH each_term AS MATERIALIZED (
        SELECT {table}.rowid AS id, -rank * asked.value AS score
        FROM json_each(?) AS asked CROSS JOIN {table} WHERE {table} MATCH asked.key)
    SELECT id, sum(score) AS total FROM each_term GROUP BY id ORDER BY total DESC, id
"""
_PLACES = """
    SELECT path_id, path, start_line, end_line FROM {tables} CROSS JOIN paths ON paths.id = path_id
    WHERE commit_id = ? AND {condition}
"""
_OF_CHUNK = _PLACES.format(tables="chunks CROSS JOIN files USING (blob_id)", condition="chunks.id = ?")
_TOP_OF_PATH = _PLACES.format(
    tables="files INDEXED BY files_by_path CROSS JOIN chunks USING (blob_id)",
    condition="path_id = ? AND start_line = 1",
)

# For each table and FTS5 expression, the rows that match it. The empty expression counts them all.
Counts = Counter[tuple[str, str]]


class Ranked(NamedTuple):
    score: float
    path: str
    start_line: int
    end_line: int


def _signals(query: Query) -> dict[str, dict[str, float]]:
    """For each table, the weight of each expression. A term holds no quote, so quoting it is safe."""
    compounds = query.names[: len(query.phrases)]
    return {
        "chunks": {f'body:"{term}"': 1.0 for term in query.terms}
        | {f'body:"{phrase}"': _PHRASE_WEIGHT for phrase in query.phrases}
        | {f'names:"{name}"': _NAME_WEIGHT for name in query.names}
        | {f'names:"{name}"': _COMPOUND_NAME_WEIGHT for name in compounds},
        "paths": {f'"{text}"': _PATH_WEIGHT for text in (*query.terms, *query.phrases)},
    }


def count(db: sqlite3.Connection, _commit_id: int, *, query: Query) -> Counts:
    counts = Counts()
    for table, expressions in _signals(query).items():
        [counts[table, ""]] = db.execute(f"SELECT count(*) FROM {table}").fetchone()
        matching = f"SELECT count(*) FROM {table}_terms WHERE {table}_terms MATCH ?"
        for expression in expressions:
            [counts[table, expression]] = db.execute(matching, [expression]).fetchone()
    return counts


def rank(db: sqlite3.Connection, commit_id: int, *, query: Query, elsewhere: Counts) -> list[Ranked]:
    """The commit's best chunks, best first. `elsewhere` has the counts of the other repositories."""
    here = count(db, commit_id, query=query)
    everywhere = here + elsewhere

    def scores(table: str) -> Iterator[tuple[int, float]]:
        weights = {
            expression: weight
            * _rarity(everywhere[table, expression], everywhere[table, ""])
            / _fts5_rarity(here[table, expression], here[table, ""])
            for expression, weight in _signals(query)[table].items()
            if here[table, expression]
        }
        return db.execute(_SCORES.format(table=f"{table}_terms"), [json.dumps(weights, ensure_ascii=False)])

    def places(
        sql: str, ids: Iterator[tuple[int, float]]
    ) -> Iterator[tuple[tuple[int, str, int, int], float]]:
        return ((place, score) for key, score in ids for place in db.execute(sql, [commit_id, key]))

    by_path = dict(scores("paths"))
    # A file that matches by its path alone is offered from its top.
    by_text = dict(islice(places(_TOP_OF_PATH, ((path_id, 0.0) for path_id in by_path)), _PATH_CANDIDATES))
    by_text |= islice(places(_OF_CHUNK, scores("chunks")), _CANDIDATES)
    return _spread(
        [
            Ranked((score + by_path.get(path_id, 0)) * prominence(path), path, start, end)
            for (path_id, path, start, end), score in by_text.items()
        ]
    )


def _spread(chunks: list[Ranked]) -> list[Ranked]:
    seen: Counter[str] = Counter()
    spread = []
    for chunk in sorted(chunks, reverse=True):
        spread.append(chunk._replace(score=chunk.score * _REPEAT_WEIGHT ** seen[chunk.path]))
        seen[chunk.path] += 1
    return sorted(spread, reverse=True)


def _rarity(matching: int, rows: int) -> float:
    return math.log(1 + (rows - matching + 0.5) / (matching + 0.5))


def _fts5_rarity(matching: int, rows: int) -> float:
    """The factor that FTS5's own bm25() has applied."""
    rarity = math.log(max(rows - matching + 0.5, 0.5) / (matching + 0.5))
    return rarity if rarity > 0 else 1e-6
