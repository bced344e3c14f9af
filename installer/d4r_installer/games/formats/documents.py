"""Edits JSON and YAML in place, so that comments, spacing and every other value stay as they were.

JSON is YAML's flow style, so one parser finds the places in both, and new values are written as JSON.
"""

import json
import math
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import yaml

_Path = tuple[str | int, ...]
_ABSENT = object()
_NOT_YAML = re.compile("[\x7f-\x9f\udc80-\udcff]")


class _Item(NamedTuple):
    """A member of a mapping or a list, with its place in the text."""

    key: str | int
    value: Any  # a YAML node
    start: int
    end: int


def rewritten(text: str, wanted: object, load: Callable[[str], object]) -> str:
    """`text` changed so that `load` gives `wanted`. Raises ValueError where that cannot be done safely."""
    try:
        for path, value in _differences(load(text), wanted, ()):
            text = _edited(text, path, value)
        if load(text) == wanted:
            return text
    except (yaml.YAMLError, LookupError, TypeError, ValueError):
        pass  # such as a value that an alias shares
    raise ValueError("it is written in a form that cannot be edited safely")


def _differences(old: object, new: object, path: _Path) -> Iterator[tuple[_Path, object]]:
    if old == new:
        return
    if isinstance(old, dict) and isinstance(new, dict):
        for key in (*new, *(old.keys() - new.keys())):
            yield from _differences(old.get(key, _ABSENT), new.get(key, _ABSENT), (*path, key))
    elif isinstance(old, list) and isinstance(new, list):
        kept = list(old)
        for index in reversed(range(len(old))):
            if len(kept) > len(new) and old[index] not in new:
                del kept[index]
                yield (*path, index), _ABSENT
        kept += [_ABSENT] * (len(new) - len(kept))
        for index, value in enumerate(new):
            yield from _differences(kept[index], value, (*path, index))
    else:
        yield path, new


def _edited(text: str, path: _Path, value: object) -> str:
    # Tabs and undecoded bytes are forbidden in YAML. Only places are wanted, which their stand-ins keep.
    parent: Any = yaml.compose(_NOT_YAML.sub("_", text.replace("\t", " ")), yaml.SafeLoader)
    for key in path[:-1]:
        parent = {item.key: item.value for item in _items(parent)}[key]
    items = _items(parent)
    index = next((index for index, item in enumerate(items) if item.key == path[-1]), None)
    if value is _ABSENT:
        return _deleted(text, parent, items, index)
    written = json.dumps(value, ensure_ascii=False)
    if index is None:
        if isinstance(path[-1], str):
            written = f"{json.dumps(path[-1])}: {written}"
        return _appended(text, parent, items, written)
    start, end = items[index].value.start_mark.index, items[index].end
    if isinstance(value, str) and not text.startswith('"', start) and not parent.flow_style:
        written = yaml.safe_dump(value, width=math.inf).removesuffix("...\n").strip()  # as Lutris writes it
    if start == end:  # `key:` with nothing after it
        written = f" {written}"
    return text[:start] + written + text[end:]


def _items(node: Any) -> list[_Item]:
    if isinstance(node, yaml.MappingNode):
        return [_Item(key.value, value, key.start_mark.index, _end(value)) for key, value in node.value]
    return [_Item(index, item, item.start_mark.index, _end(item)) for index, item in enumerate(node.value)]


def _end(node: Any) -> int:
    """The parser ends a block where the next thing starts, which is past any comment."""
    if isinstance(node, yaml.CollectionNode) and not node.flow_style:
        return _items(node)[-1].end
    return int(node.end_mark.index)


def _appended(text: str, parent: Any, items: list[_Item], written: str) -> str:
    inside: int = parent.start_mark.index + 1
    if not items:
        return text[:inside] + written + text[inside:]
    if parent.flow_style:
        space = text[inside : items[0].start] or " "
        return f"{text[: items[-1].end]},{space}{written}{text[items[-1].end :]}"
    newline = "\r\n" if "\r\n" in text else "\n"
    at = _line_end(text, items[-1].end)
    indent: int = parent.value[0][0].start_mark.column
    return text[:at] + newline + " " * indent + written + text[at:]


def _deleted(text: str, parent: Any, items: list[_Item], index: int | None) -> str:
    if index is None:
        raise LookupError
    _, _, start, end = items[index]
    if len(items) == 1:
        return text[:start] + ("" if parent.flow_style else "{}") + text[end:]
    if index == 0:
        end = items[1].start
    elif parent.flow_style:
        start = items[index - 1].end
    else:
        start = len(text[:start].rstrip(" ").removesuffix("\n").removesuffix("\r"))
    return text[:start] + text[end:]


def _line_end(text: str, at: int) -> int:
    return at + len(re.split("[\r\n]", text[at:], maxsplit=1)[0])
