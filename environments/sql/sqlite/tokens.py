"""SQL text in the pieces that SQLite's own tokenizer would make of it."""

import re
from itertools import dropwhile

_TOKEN = re.compile(
    r"""--[^\n]*+|/\*.*?(?:\*/|\Z)|'(?:[^']|'')*+'|"(?:[^"]|"")*+"|`(?:[^`]|``)*+`|\[[^\]]*+\]"""
    r"|\ufeff|[\w$\x80-\U0010ffff]++|[ \t\r\n\f]++|.",
    re.DOTALL,
)


def tokens(sql: str) -> list[str]:
    """Spaces and comments are among them, so joining them gives the text back."""
    return _TOKEN.findall(sql)


def is_comment(token: str) -> bool:
    return token.startswith(("--", "/*"))


def quote(name: str) -> str:
    """A name as an identifier."""
    return '"' + name.replace('"', '""') + '"'


def unquoted(token: str) -> str:
    if len(token) < 2 or token[0] not in "'\"`[":
        return token
    return token[1:-1] if token[0] == "[" else token[1:-1].replace(token[0] * 2, token[0])


def with_strict_names(sql: str) -> str:
    """SQLite takes a double-quoted name that it does not know for a text. It never does so with one in backticks."""
    return "".join(
        "`" + unquoted(token).replace("`", "``") + "`" if len(token) > 1 and token[0] == '"' else token
        for token in tokens(sql)
    )


def keywords(sql: str) -> list[str]:
    """The tokens that mean something, in lower case."""
    return [token.lower() for token in tokens(sql) if not _is_filler(token)]


def explained(sql: str) -> str:
    """A statement that compiles this one, and does not run it."""
    text = "".join(dropwhile(_is_filler, tokens(sql)))
    return text if keywords(text)[:1] == ["explain"] else f"EXPLAIN {text}"


def _is_filler(token: str) -> bool:
    return token.isspace() or token in (";", "\ufeff") or is_comment(token)
