"""Which tables a task points to, judged by the words that it shares with their names, columns and comments."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from .tables import Table

_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]|\d+|[^\W\d_\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+")
_INNER_CAPITAL = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_NAME_WEIGHT = 3
_MOST_GUESSES = 5


@lru_cache(maxsize=4096)
def _stem(word: str) -> str:
    """The same for a singular and its plural: `category` and `categories`, `address` and `addresses`."""
    return re.sub(r"(?<=...)(?:ie|y|e|s)+$", "", word) if len(word) < 40 else word


def words(text: str) -> list[str]:
    """`InvoiceLine`, `invoice_lines` and "invoice line" all have the same words."""
    return [_stem(word.casefold()) for word in _WORD.findall(_INNER_CAPITAL.sub(" ", text))]


def by_relevance(tables: Sequence[Table], task: str) -> tuple[list[Table], list[Table]]:
    """The tables that the task points to followed by those joined to them, and then the rest. The best come first."""
    said = words(task)
    phrase = f" {' '.join(said)} "
    names = {table.id: words(table.id[1]) for table in tables}
    scores = _scores(tables, {*said})
    ranked = sorted(tables, key=lambda table: -scores[table.name])

    def is_named(table: Table) -> bool:
        name = names[table.id]
        return bool(name) and (f" {' '.join(name)} " in phrase or f" {_stem(''.join(name))} " in phrase)

    named = {table.id: table for table in ranked if is_named(table)}
    enough = max(scores.values(), default=0) / 3
    guessed = [table for table in ranked if table.id not in named and scores[table.name] > enough][:_MOST_GUESSES]
    first = dict(named)
    for group in (list(named.values()), guessed):
        first |= {table.id: table for table in [*group, *_joined_to(group, ranked)]}
    return list(first.values()), [table for table in ranked if table.id not in first]


def _scores(tables: Sequence[Table], said: set[str]) -> dict[str, float]:
    """A word counts for more the fewer tables have it, and for more in a table's name than elsewhere."""
    shared = {}
    for table in tables:
        inside = " ".join([table.comment, *(f"{column.name} {column.comment}" for column in table.columns)])
        shared[table.name] = dict.fromkeys(said.intersection(words(inside)), 1)
        shared[table.name] |= dict.fromkeys(said.intersection(words(table.name)), _NAME_WEIGHT)
    spread = Counter(word for found in shared.values() for word in found)
    return {
        name: sum(weight * math.log(len(tables) / spread[word]) for word, weight in sorted(found.items()))
        for name, found in shared.items()
    }


def _joined_to(group: Sequence[Table], tables: Sequence[Table]) -> list[Table]:
    """Those that link several of the group come first, and then those that it refers to, which are few."""
    ids = {table.id for table in group}
    referred = Counter(target for table in group for target in {key.table for key in table.foreign_keys})
    links = {table.id: referred[table.id] + len(ids & {key.table for key in table.foreign_keys}) for table in tables}
    joined = [table for table in tables if links[table.id]]
    return sorted(joined, key=lambda table: (-links[table.id], -referred[table.id]))
