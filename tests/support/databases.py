"""SQLite files for tests, and running statements as an agent would."""

import sqlite3
from contextlib import closing

from forelook import Action


def make(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(f"PRAGMA synchronous = OFF; {script}")
    return path


def sql(query, **others):
    return Action("sql", {"query": query, **others})


def play(env, *queries, snapshot=None):
    snapshot = snapshot or env.reset("task").snapshot
    for query in queries:
        outcome = env.step(snapshot, query if isinstance(query, Action) else sql(query))
        snapshot = outcome.snapshot
    return outcome


def rows(env, *queries, snapshot=None):
    observation = play(env, *queries, snapshot=snapshot).observation
    assert not observation.startswith("Error"), observation
    return observation.splitlines()[1:-1]
