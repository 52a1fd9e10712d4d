"""The ranked search within one index: a weighted sum of signals from text, definitions and paths.

FTS5 judges a term's rarity within one table, and gives a term in half its rows no weight at all. So each
term is scored alone and rescaled by its rarity in all the repositories searched. That makes scores
comparable between repositories, and meaningful in small ones.
"""

import json
import math
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from agent_core.code.paths import prominence
from agent_core.code.query import Query, name_terms

_NAME_WEIGHT = 1.5
_PATH_WEIGHT = 0.8
_REPEAT_WEIGHT = 0.85  # for each better chunk of the same file, so that one file cannot fill the list
_CANDIDATES = 400
_PATH_CANDIDATES = 50


class _Signal(NamedTuple):
    population: str  # the table whose rows it scores
    table: str
    condition: str  # that a row has a term
    row: str
    bm25: bool


_TEXT = _Signal("chunks", "chunks_terms", "chunks_terms MATCH", "chunks_terms.rowid", bm25=True)
_NAME = _Signal("chunks", "names", "term =", "chunk_id", bm25=False)
_PATH = _Signal("paths", "paths_terms", "paths_terms MATCH", "paths_terms.rowid", bm25=True)

_OF_CHUNK = """
    SELECT path_id, path, start_line, end_line
    FROM chunks CROSS JOIN files USING (blob_id) CROSS JOIN paths ON paths.id = path_id
    WHERE commit_id = ? AND chunks.id = ?
"""
_TOP_OF_PATH = """
    SELECT path_id, path, start_line, end_line
    FROM files INDEXED BY files_by_path CROSS JOIN chunks USING (blob_id)
    CROSS JOIN paths ON paths.id = path_id
    WHERE commit_id = ? AND path_id = ? AND start_line = 1
"""

# For each signal and term, the rows that have it. The term "" counts every row.
Counts = Counter[tuple[_Signal, str]]
_Place = tuple[int, str, int, int]


class Ranked(NamedTuple):
    score: float
    path: str
    start_line: int
    end_line: int


def _weights(query: Query) -> dict[_Signal, dict[str, float]]:
    # A term holds no quote, so within quotes it is never FTS5 syntax.
    phrases = [f'"{text}"' for text in (*query.terms, *query.compounds.values())]
    # The longer a question, the likelier that a plain word in it names a definition only by chance.
    # A compound's definition must outweigh what a caller scores for each of its words.
    names = {name: 1 / len(query.terms) for name in query.names}
    names |= {name: len(phrase.split()) for name, phrase in query.compounds.items()}
    return {
        _TEXT: dict.fromkeys(phrases, 1.0),
        _NAME: {term: _NAME_WEIGHT * weight for name, weight in names.items() for term in name_terms(name)},
        _PATH: dict.fromkeys(phrases, _PATH_WEIGHT),
    }


def count(db: sqlite3.Connection, _commit_id: int, *, query: Query) -> Counts:
    counts = Counts()
    for signal, terms in _weights(query).items():
        [counts[signal, ""]] = db.execute(f"SELECT count(*) FROM {signal.population}").fetchone()
        having = f"SELECT count(*) FROM {signal.table} WHERE {signal.condition} ?"
        for term in terms:
            [counts[signal, term]] = db.execute(having, [term]).fetchone()
    return counts


def rank(db: sqlite3.Connection, commit_id: int, *, query: Query, elsewhere: Counts) -> list[Ranked]:
    """The commit's best chunks, best first. `elsewhere` has the counts of the other repositories."""
    here = count(db, commit_id, query=query)
    everywhere = here + elsewhere
    factors = {
        signal: {
            term: weight
            * _rarity(everywhere[signal, term], everywhere[signal, ""])
            / (_fts5_rarity(here[signal, term], here[signal, ""]) if signal.bm25 else 1)
            for term, weight in terms.items()
            if here[signal, term]
        }
        for signal, terms in _weights(query).items()
    }

    def places(sql: str, scores: Iterable[tuple[int, float]]) -> Iterator[tuple[_Place, float]]:
        return ((place, score) for row, score in scores for place in db.execute(sql, [commit_id, row]))

    by_path = dict(_totals(db, {_PATH: factors.pop(_PATH)}))
    # A file that matches by its path alone is offered from its top.
    by_text = dict(islice(places(_TOP_OF_PATH, ((path_id, 0.0) for path_id in by_path)), _PATH_CANDIDATES))
    by_text |= islice(places(_OF_CHUNK, _totals(db, factors)), _CANDIDATES)
    return _spread(
        Ranked((score + by_path.get(path_id, 0)) * prominence(path), path, start, end)
        for (path_id, path, start, end), score in by_text.items()
    )


def _totals(db: sqlite3.Connection, factors: dict[_Signal, dict[str, float]]) -> Iterable[tuple[int, float]]:
    """Each row's score over these signals, best first."""
    each_term = " UNION ALL ".join(
        f"SELECT {signal.row} AS id, {'-rank' if signal.bm25 else '1'} * asked.value AS score "
        f"FROM json_each(?) AS asked CROSS JOIN {signal.table} WHERE {signal.condition} asked.key"
        for signal in factors
    )
    return db.execute(
        f"WITH each_term AS MATERIALIZED ({each_term}) "
        "SELECT id, sum(score) AS total FROM each_term GROUP BY id ORDER BY total DESC, id",
        [json.dumps(terms, ensure_ascii=False) for terms in factors.values()],
    )


def _spread(chunks: Iterable[Ranked]) -> list[Ranked]:
    seen: Counter[str] = Counter()
    spread = []
    for chunk in sorted(chunks, reverse=True):
        spread.append(chunk._replace(score=chunk.score * _REPEAT_WEIGHT ** seen[chunk.path]))
        seen[chunk.path] += 1
    return sorted(spread, reverse=True)


def _rarity(having: int, rows: int) -> float:
    return math.log(1 + (rows - having + 0.5) / (having + 0.5))


def _fts5_rarity(having: int, rows: int) -> float:
    """The factor that FTS5's own bm25() has applied."""
    rarity = math.log(max(rows - having + 0.5, 0.5) / (having + 0.5))
    return rarity if rarity > 0 else 1e-6
