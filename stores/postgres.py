"""Runs in a Postgres database."""

import hashlib
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from langgraph.checkpoint.postgres import PostgresSaver
from psycopg.rows import DictRow, dict_row

from ..core.errors import StoreError, describe, redact
from ..runtime.langgraph_private import PostgresCursors
from .base import Store

_SETUP = "setup"


class PostgresStore(Store, PostgresCursors, PostgresSaver):
    """One connection carries both the writes and the advisory locks, so a run that loses its lock cannot write."""

    def __init__(self, url: str) -> None:
        self._ready(redact(url))
        self._url = url
        self._held: set[int] = set()
        self._locking = threading.Lock()
        with self._explained():
            PostgresSaver.__init__(self, self._connect())
        # Waiting inside a statement would deadlock with the holder's CREATE INDEX CONCURRENTLY.
        while not (release := self._lock(_SETUP)):
            time.sleep(0.05)
        try:
            self.setup()
        finally:
            release()

    def _connect(self) -> psycopg.Connection[DictRow]:
        options: dict[str, Any] = {"connect_timeout": 10, **psycopg.conninfo.conninfo_to_dict(self._url)}
        self._connection = psycopg.connect(**options, autocommit=True, row_factory=dict_row)
        return self._connection

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            full = isinstance(error, psycopg.errors.DiskFull)
            advice = "is on a full disk. Free some space" if full else "cannot be used. Check the server and the URL"
            password = self._url.partition("://")[2].rpartition("@")[0].partition(":")[2]
            raise StoreError(f"The store {self.place} {advice}. ({describe(error, password)})") from None

    @contextmanager
    def guard(self) -> Iterator[None]:
        with self._explained():
            with self.lock:
                # Not while a run still believes that it holds a lock: those died with the old connection.
                if self._connection.broken and not self._held:
                    self.conn = self._connect()
            yield

    def _try_lock(self, thread: str) -> Callable[[], None] | None:
        return self._lock(f"thread {thread}")

    def _lock(self, name: str) -> Callable[[], None] | None:
        key = int.from_bytes(hashlib.sha256(f"forelook {name}".encode(errors="replace")).digest()[:8], signed=True)
        with self._locking:
            # A connection is always granted a lock that it already holds.
            if key in self._held:
                return None
            with self.cursor() as cursor:
                row = cursor.execute("SELECT pg_try_advisory_lock(%s::bigint) AS taken", [key]).fetchone()
            if not (row and row["taken"]):
                return None
            self._held.add(key)

        def release() -> None:
            with self._locking:
                with suppress(StoreError), self.cursor() as cursor:
                    cursor.execute("SELECT pg_advisory_unlock(%s::bigint)", [key])
                self._held.discard(key)

        return release

    def threads(self) -> list[str]:
        with self.cursor() as cursor:
            cursor.execute("SELECT thread_id FROM checkpoints GROUP BY thread_id ORDER BY max(checkpoint_id) DESC")
            return [row["thread_id"] for row in cursor.fetchall()]

    def _disconnect(self) -> None:
        self._connection.close()
