"""A limit on the memory that a statement takes.

SQLite's own heap limit is for the whole process, and would make the app's other connections fail.
"""

import _sqlite3
import ctypes
import mmap
import sqlite3
from collections.abc import Callable
from contextlib import closing, suppress
from functools import cache
from pathlib import Path
from typing import ClassVar, Self

from ..results import QueryError, SharedLimitError

WORKING_BYTES = 200_000_000


@cache
def gauge() -> Callable[[], int] | None:
    """SQLite's count of the bytes it holds, or the size of the process on a build that does not offer that count."""
    with suppress(OSError, AttributeError, TypeError), closing(sqlite3.connect(":memory:")):
        used = ctypes.PyDLL(getattr(_sqlite3, "__file__", None)).sqlite3_memory_used
        used.restype = ctypes.c_int64
        if used():
            return used
    sizes = Path("/proc/self/statm")
    return (lambda: int(sizes.read_bytes().split()[1]) * mmap.PAGESIZE) if sizes.exists() else None


class MemoryWatch:
    """Watches one statement. The gauge is for all that run at the time, so another's growth may be what stops it."""

    _running: ClassVar[set["MemoryWatch"]] = set()

    def __init__(self) -> None:
        self._used = gauge() or (lambda: 0)
        self._lowest, self._had_company, self.exceeded = self._used(), False, False

    def __enter__(self) -> Self:
        self._running.add(self)
        return self

    def __exit__(self, *_: object) -> None:
        self._running.discard(self)
        if self.exceeded:
            with suppress(OSError, AttributeError, TypeError):  # glibc would keep what SQLite has just freed.
                ctypes.CDLL(None).malloc_trim(0)

    def is_exceeded(self) -> bool:
        used = self._used()
        self._lowest = min(self._lowest, used)
        self._had_company |= len(self._running) > 1
        self.exceeded = used - self._lowest > WORKING_BYTES
        return self.exceeded

    def error(self) -> QueryError:
        return (SharedLimitError if self._had_company else QueryError)(
            f"the statement needed more than {WORKING_BYTES // 10**6} MB of memory and was stopped. "
            "Check that each joined table has a join condition."
        )
