"""Loosening a schema to what a server can enforce. Replies and arguments are still checked against the whole of it."""

import re
from collections.abc import Callable
from typing import Any

from .schemas import Schema

_BY_NAME = ("properties", "patternProperties", "$defs", "definitions")
_NESTED = ("items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf")
_COUNTS = ("minLength", "maxLength", "minItems", "maxItems")
_RANGES = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
_MOST_REPEATS = 1000
"""A grammar writes a bound out as that many repeats, and fails near 2,000."""
_PLAIN_PATTERN = re.compile(r"\^(?:(?:[\w @-]|\[[\w .@-]+\])(?:[?*+]|\{\d\d?(?:,\d\d?)?\})?)+\$", re.ASCII)


def _rewritten(schema: Any, change: Callable[[Schema], Schema]) -> Any:
    """`change` sees each schema within this one, but no property's name and no example."""
    if isinstance(schema, list):
        return [_rewritten(each, change) for each in schema]
    if not isinstance(schema, dict):
        return schema
    schema = dict(change(schema))
    for key, value in schema.items():
        if key in _NESTED:
            schema[key] = _rewritten(value, change)
        elif key in _BY_NAME and isinstance(value, dict):
            schema[key] = {name: _rewritten({} if each is True else each, change) for name, each in value.items()}
    return schema


def for_grammar(schema: Schema) -> Schema:
    """For a server that compiles the schema into llama.cpp's grammar. Ollama crashes at what that cannot express."""

    def loosened(part: Schema) -> Schema:
        part = {
            key: value
            for key, value in part.items()
            if key != "not" and not (key in _COUNTS and isinstance(value, int | float) and value > _MOST_REPEATS)
        }
        if isinstance(pattern := part.get("pattern"), str):
            part["pattern"] = pattern.replace(r"\d", "[0-9]")
            if not _PLAIN_PATTERN.fullmatch(part["pattern"]):
                del part["pattern"]
        return part

    result: Schema = _rewritten(schema, loosened)
    return result


def without_bounds(schema: Schema) -> Schema:
    """For Bedrock, which refuses a schema that has any."""
    result: Schema = _rewritten(schema, lambda part: {k: v for k, v in part.items() if k not in _COUNTS + _RANGES})
    return result


def has_free_keys(schema: Schema) -> bool:
    """Whether it holds a dictionary. Anthropic's and Bedrock's clients close every object, which would empty it."""
    found = []

    def look(part: Schema) -> Schema:
        is_object = part.get("type") == "object" or (isinstance(part.get("type"), list) and "object" in part["type"])
        found.append(is_object and part.get("additionalProperties", "properties" not in part) is not False)
        return part

    _rewritten(schema, look)
    return any(found)
