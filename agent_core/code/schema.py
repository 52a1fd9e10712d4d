"""The index of one repository: a SQLite file that holds search terms and line numbers.

Chunks belong to blobs, and a commit only lists its blobs. So a new commit costs only the blobs that it
changed, and older commits stay searchable beside it. Text is not served from here, but from git.
"""

import sqlite3
from pathlib import Path

# Count up whenever the tables, the chunks or the terms change. Each version builds a file of its own.
FILE_NAME = "index-1.sqlite"

TABLES = """
BEGIN;
CREATE TABLE commits (id INTEGER PRIMARY KEY, hash TEXT NOT NULL UNIQUE);
CREATE TABLE blobs (id INTEGER PRIMARY KEY, hash TEXT NOT NULL UNIQUE, skip TEXT);
CREATE TABLE paths (id INTEGER PRIMARY KEY, path TEXT NOT NULL UNIQUE);
CREATE TABLE files (commit_id INTEGER, blob_id INTEGER, path_id INTEGER,
                    PRIMARY KEY (commit_id, blob_id, path_id)) WITHOUT ROWID;
CREATE INDEX files_by_path ON files (commit_id, path_id);
CREATE TABLE chunks (id INTEGER PRIMARY KEY, blob_id INTEGER, start_line INTEGER, end_line INTEGER);
CREATE INDEX chunks_by_blob ON chunks (blob_id);
CREATE TABLE names (term TEXT, chunk_id INTEGER, PRIMARY KEY (term, chunk_id)) WITHOUT ROWID;
CREATE INDEX names_by_chunk ON names (chunk_id);
CREATE VIRTUAL TABLE chunks_terms USING fts5(body, tokenize = 'porter unicode61');
CREATE VIRTUAL TABLE paths_terms USING fts5(body, tokenize = 'porter unicode61');
CREATE TRIGGER blob_gone AFTER DELETE ON blobs BEGIN DELETE FROM chunks WHERE blob_id = old.id; END;
CREATE TRIGGER chunk_gone AFTER DELETE ON chunks BEGIN
    DELETE FROM chunks_terms WHERE rowid = old.id;
    DELETE FROM names WHERE chunk_id = old.id;
END;
CREATE TRIGGER path_gone AFTER DELETE ON paths BEGIN DELETE FROM paths_terms WHERE rowid = old.id; END;
PRAGMA user_version = 1;
COMMIT;
"""


def has_tables(db: sqlite3.Connection) -> bool:
    return bool(db.execute("PRAGMA user_version").fetchone()[0])


def find_commit(db: sqlite3.Connection, commit: str) -> int | None:
    """A commit is listed only once all its files are indexed."""
    row = db.execute("SELECT id FROM commits WHERE hash = ?", [commit]).fetchone()
    return int(row[0]) if row else None


def remove(file: Path) -> None:
    for suffix in ("-wal", "-shm", ""):
        Path(f"{file}{suffix}").unlink(missing_ok=True)


def is_damage(error: sqlite3.DatabaseError) -> bool:
    """False when the fault is the machine's, which discarding a good index would not cure."""
    causes = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_BUSY, sqlite3.SQLITE_NOMEM, sqlite3.SQLITE_CANTOPEN)
    return getattr(error, "sqlite_errorcode", 0) & 0xFF not in causes
