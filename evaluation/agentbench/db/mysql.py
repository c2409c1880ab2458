"""MySQL's rules for literals and comparisons, on SQLite. AgentBench's answers were made with them."""

import re
import sqlite3
import unicodedata

COLLATION = "mysql"

_TOKEN = re.compile(
    r"""(?P<gap>(?:\s|--[^\n]*|/\*.*?\*/)*+)
    (?P<text>'(?:[^'\\]|\\.|'')*+'|"(?:[^"\\]|\\.|"")*+"|`[^`]*+`|\[[^\]]*+\]
    |(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?(?!\w)|\w+|<<|>>|->>?|<>|[<>!=]=|.|\Z)""",
    re.DOTALL | re.VERBOSE,
)
_NUMBER = re.compile(r"(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?")
_DECIMAL = re.compile(r"\d+\.\d+")
_COMPARISONS = {"=", "==", "<", ">", "<=", ">=", "<>", "!="}
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "Z": "\x1a", "0": "\0", "%": "\\%", "_": "\\_"}


def _fold(text: str) -> str:
    return "".join(char for char in unicodedata.normalize("NFKD", text) if not unicodedata.combining(char)).casefold()


def _compare(first: str, second: str) -> int:
    first, second = _fold(first), _fold(second)
    return (first > second) - (first < second)


def _like(pattern: object, value: object, escape: str = "\\") -> bool | None:
    if pattern is None or value is None:
        return None
    pieces = [""]
    for part in re.findall(f"{re.escape(escape)}.|.", _fold(str(pattern)), re.DOTALL):
        if part == "%":
            pieces.append("")
        else:
            pieces[-1] += "." if part == "_" else re.escape(part[-1])
    # Each middle piece takes its first match for good, so that many wildcards cannot take exponential time.
    middle = "".join(f"(?>.*?{piece})" for piece in pieces[1:-1])
    last = f".*{pieces[-1]}" if len(pieces) > 1 else ""
    return re.fullmatch(pieces[0] + middle + last, _fold(str(value)), re.DOTALL) is not None


def prepare(connection: sqlite3.Connection) -> None:
    """Make COLLATION and LIKE ignore case and accents."""
    connection.create_collation(COLLATION, _compare)
    for arguments in (2, 3):
        connection.create_function("like", arguments, _like, deterministic=True)


def _literal(token: str) -> str:
    mark = token[0]
    text = re.sub(
        rf"\\(.)|{mark}{mark}", lambda found: _ESCAPES.get(found[1], found[1] or mark), token[1:-1], flags=re.DOTALL
    )
    # Double quotes are kept, since in SQLite they may be meant as a name.
    return mark + text.replace(mark, mark * 2) + mark


def _stored_places(words: list[str]) -> set[int]:
    """Where the values start that SET assigns or VALUES lists."""
    places: set[int] = set()
    clause, base, depth, assigned = "", 0, 0, False
    for at, word in enumerate(words):
        depth += (word == "(") - (word == ")")
        if word == "set" or (word == "values" and words[0] in ("insert", "replace")):
            clause, base, assigned = word, depth, False
        elif depth == base and word in ("where", "from", "returning", "on"):
            clause = ""
        elif clause == "values" and depth == base + 1 and word in ("(", ","):
            places.add(at + 1)
        elif clause == "set" and depth == base and word in ("=", ","):
            if word == "=" and not assigned:
                places.add(at + 1)
            assigned = word == "="
    return places


def translate(query: str) -> str:
    """Read backslash escapes, store 7.400 as written, and compare text with a number as a number."""
    tokens = [(found["gap"], found["text"]) for found in _TOKEN.finditer(query)]
    texts = [_literal(text) if len(text) > 1 and text[0] in "'\"" else text for _, text in tokens]
    words = [text.lower() for text in texts] + [""] * 4
    stored = _stored_places(words)

    def is_number(at: int) -> bool:
        return bool(_NUMBER.fullmatch(words[at + (words[at] in ("-", "+"))]))

    for at, word in enumerate(words[: len(texts)]):
        digits = at + (word == "-")
        if at in stored and _DECIMAL.fullmatch(words[digits]) and words[digits + 1] in (",", ")", ";", "where", ""):
            texts[digits] = f"'{'-' * (digits - at)}{words[digits]}'"
            texts[at:digits] = [""] * (digits - at)
        # Arithmetic makes SQLite read the number that a text starts with, or 0, just as MySQL's comparison does.
        elif word in _COMPARISONS and at + 1 not in stored:
            if is_number(at + 1) and not is_number(at - 1):
                texts[at] = f" + 0 {texts[at]}"
            elif is_number(at - 1) and not is_number(at + 1):
                texts[at] += " 0 + "
        elif (word == "between" and is_number(at + 1)) or (word == "in" and words[at + 1] == "(" and is_number(at + 2)):
            start = at - (words[at - 1] == "not")
            texts[start] = f" + 0 {texts[start]}"
    return "".join(gap + text for (gap, _), text in zip(tokens, texts, strict=True))
