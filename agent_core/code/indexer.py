"""Adds one commit to an index: `python -m agent_core.code.indexer FILE GIT_DIR COMMIT`.

It is a process of its own, so that it never holds the server's GIL, gives its memory back, and can be
killed at any moment. Each batch is a transaction, and the next run goes on from the last one.
"""

import asyncio
import os
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

from agent_core.code import schema
from agent_core.code.chunks import cut
from agent_core.code.errors import CodeError
from agent_core.code.query import name_terms
from agent_core.code.screen import Skip
from agent_core.code.tree import Tree, batches, split_lines
from agent_core.words import words

KEPT_COMMITS = 8


async def add_commit(file: Path, tree: Tree) -> None:
    with closing(sqlite3.connect(file)) as db:
        db.execute("PRAGMA journal_mode = WAL")
        db.execute("PRAGMA synchronous = NORMAL")
        if not schema.has_tables(db):
            db.executescript(schema.TABLES)
        if schema.find_commit(db, tree.commit):
            return
        files = [each for each in tree.files.values() if not each.skip]
        blobs = dict(db.execute("SELECT hash, id FROM blobs"))
        for batch in batches({each.blob: each for each in files if each.blob not in blobs}.values()):
            contents = await tree.read(batch)
            with db:
                for each, content in zip(batch, contents, strict=True):
                    if content is not Skip.ABSENT:  # it may be there next time
                        blobs[each.blob] = _add_blob(db, each.blob, content)
        with db:
            paths = dict(db.execute("SELECT path, id FROM paths"))
            commit = db.execute("INSERT INTO commits (hash) VALUES (?)", [tree.commit]).lastrowid
            rows = [
                (commit, blobs[each.blob], paths.get(each.path) or _add_path(db, each.path))
                for each in files
                if each.blob in blobs
            ]
            db.executemany("INSERT INTO files VALUES (?, ?, ?)", rows)
            _forget_old_commits(db)


def _add_blob(db: sqlite3.Connection, blob: str, content: str | Skip) -> int | None:
    skip, lines = (content.name, []) if isinstance(content, Skip) else (None, split_lines(content))
    blob_id = db.execute("INSERT INTO blobs (hash, skip) VALUES (?, ?)", [blob, skip]).lastrowid
    for start, end, names in cut(lines):
        chunk = db.execute("INSERT INTO chunks VALUES (NULL, ?, ?, ?)", [blob_id, start, end]).lastrowid
        body = " ".join(words("\n".join(lines[start - 1 : end])))
        db.execute("INSERT INTO chunks_terms (rowid, body) VALUES (?, ?)", [chunk, body])
        defined = {(term, chunk) for name in names for term in name_terms(name)}
        db.executemany("INSERT INTO names VALUES (?, ?)", defined)
    return blob_id


def _add_path(db: sqlite3.Connection, path: str) -> int | None:
    path_id = db.execute("INSERT INTO paths (path) VALUES (?)", [path]).lastrowid
    db.execute("INSERT INTO paths_terms (rowid, body) VALUES (?, ?)", [path_id, " ".join(words(path))])
    return path_id


def _forget_old_commits(db: sqlite3.Connection) -> None:
    db.execute("DELETE FROM commits WHERE id <= (SELECT max(id) FROM commits) - ?", [KEPT_COMMITS])
    db.execute("DELETE FROM files WHERE commit_id < (SELECT min(id) FROM commits)")
    db.execute("DELETE FROM blobs WHERE id NOT IN (SELECT blob_id FROM files)")
    db.execute("DELETE FROM paths WHERE id NOT IN (SELECT path_id FROM files)")


async def main(file: Path, git_dir: Path, commit: str) -> None:
    tree = await Tree.load(git_dir, commit)
    try:
        await add_commit(file, tree)
    except sqlite3.DatabaseError as error:
        if not schema.is_damage(error):
            raise
        schema.remove(file)
        await add_commit(file, tree)


if __name__ == "__main__":
    os.nice(5)  # answers come first
    try:
        asyncio.run(main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3]))
    except (CodeError, OSError, sqlite3.Error) as failure:
        sys.exit(str(failure.__cause__ or failure))
