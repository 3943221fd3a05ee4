"""The operator's `config.yml`, which the bot and the runner each read their own sections of."""

import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar, get_origin

import yaml
from pydantic import BaseModel

from launchrail_protocol.home import write_private
from launchrail_protocol.validation import Document, InputError, types_at, unknown_key, validate
from launchrail_protocol.yaml_input import MAX_BYTES, compose, decode, parse

M = TypeVar("M", bound=BaseModel)

FILE_NAME = "config.yml"
SECTIONS = (
    "server", "database_url", "github", "runner", "policy", "prices", "profiles", "retention", "limits",
)  # fmt: skip
_PREFIX = "LAUNCHRAIL_"


def load_settings(model: type[M], home: Path, environ: Mapping[str, str] = os.environ) -> M:
    """The file, if there is one, overridden by variables such as LAUNCHRAIL_GITHUB__APP_ID.

    Unlike pydantic-settings, it keeps the line or the variable that each value came from, for errors.
    """
    path = home / FILE_NAME
    document = parse(_read(path), str(path))
    known = list(dict.fromkeys([*model.model_fields, *SECTIONS]))
    for key in list(document.values):
        if key not in known:
            raise InputError(f"{document.place((key,))}: {unknown_key(key, known)}")
        if key not in model.model_fields:
            del document.values[key]
    for name in sorted(environ):
        # Compose and systemd pass a variable that was left unset as an empty one.
        if name.upper().startswith(_PREFIX) and environ[name].strip():
            _override(document, model, name, environ[name].strip())
    return validate(document, model)


def update_settings(home: Path, changes: Mapping[str, Any]) -> None:
    """Merges nested keys into the file. Every other character of it stays as the operator wrote it.

    ruamel.yaml would indent the file anew, move comments, and turn a variable's `True` into `true`.
    """
    from filelock import FileLock  # slow to import, and most commands only read

    path = home / FILE_NAME
    home.mkdir(parents=True, exist_ok=True, mode=0o700)
    with FileLock(home / f"{FILE_NAME}.lock", mode=0o600):
        data = _read(path)
        text = decode(data, str(path))
        for keys, value in _leaves(changes):
            text = _checked_edit(text, str(path), keys, value)
        write_private(path.resolve(), (text.replace("\n", "\r\n") if b"\r" in data else text).encode())


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except FileNotFoundError:
        return b""
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Make it a file you can read.") from None


def _override(document: Document, model: type[BaseModel], name: str, text: str) -> None:
    keys = tuple(name[len(_PREFIX) :].lower().split("__"))
    if keys[0] not in model.model_fields:
        return
    types = types_at(model, keys)
    value: Any = None if text == "null" else text
    if str not in types and any(map(_is_collection, types)):
        if text.startswith(("[", "{")):
            value = _from_json(name, text)
        elif len(keys) == 1:
            return  # such as LAUNCHRAIL_RUNNER=build-1, which is not a setting
    for leaf, item in _leaves({keys[-1]: value}, keys[:-1]):
        _put(document.values, leaf, item)
        document.places = {at: place for at, place in document.places.items() if at[: len(leaf)] != leaf}
        for length in range(1, len(leaf) + 1):
            document.places.setdefault(leaf[:length], name)


def _is_collection(kind: Any) -> bool:
    return (get_origin(kind) or kind) in (list, tuple, set, dict, Mapping) or hasattr(kind, "model_fields")


def _from_json(name: str, text: str) -> Any:
    try:
        return json.loads(text, parse_int=str, parse_float=str)
    except (ValueError, RecursionError):
        example = '`["a", "b"]` or `{"key": "value"}`'
        raise InputError(f"{name}: this is not valid JSON. Write it like {example}.") from None


def _leaves(values: Mapping[str, Any], keys: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    for key, value in values.items():
        if isinstance(value, Mapping) and value:
            yield from _leaves(value, (*keys, key))
        else:
            yield (*keys, key), value


def _put(values: dict[str, Any], keys: tuple[str, ...], value: Any) -> None:
    for key in keys[:-1]:
        if not isinstance(values.get(key), dict):
            values[key] = {}
        values = values[key]
    values[keys[-1]] = value


def _checked_edit(text: str, source: str, keys: tuple[str, ...], value: Any) -> str:
    """Anchors and unusual layouts can make an edit mean more than it should, so the result is read back."""
    expected = parse(text.encode(), source).values
    _put(expected, keys, parse(f"value: {_inline(value)}".encode(), source).values["value"])
    if text and not text.endswith("\n"):
        text += "\n"
    edited = _edit(text, compose(text, source), keys, value)
    try:
        if parse(edited.encode(), source).values == expected:
            return edited
    except InputError:
        pass
    raise InputError(
        f"{source}: `{'.'.join(keys)}` cannot be set without changing other settings. "
        f"Write `{keys[0]}` as plain `key: value` lines, without anchors, and try again."
    )


def _edit(text: str, node: yaml.Node | None, keys: tuple[str, ...], value: Any) -> str:
    if not isinstance(node, yaml.MappingNode):
        return text + _lines(keys, value, 0)
    for key, child in node.value:
        if key.value != keys[0]:
            continue
        if keys[1:] and isinstance(child, yaml.MappingNode):
            return _edit(text, child, keys[1:], value)
        if keys[1:] and not node.flow_style and child.value == "":
            end = text.index("\n", key.end_mark.index) + 1
            return text[:end] + _lines(keys[1:], value, key.start_mark.column + 2) + text[end:]
        start = text.index(":", key.end_mark.index) + 1
        return f"{text[:start]} {_inline(_nested(keys[1:], value))}{text[_end(text, child) :]}"
    if node.flow_style:
        end = _end(text, node.value[-1][1]) if node.value else node.end_mark.index - 1
        entry = _inline(_nested(keys, value))[1:-1]
        return text[:end] + (", " if node.value else "") + entry + text[end:]
    end = text.index("\n", _end(text, node)) + 1
    return text[:end] + _lines(keys, value, node.value[0][0].start_mark.column) + text[end:]


def _end(text: str, node: yaml.Node) -> int:
    """Where a value's own text ends. PyYAML's mark for a block lies beyond the comments after it."""
    if isinstance(node, yaml.CollectionNode) and not node.flow_style:
        return _end(text, node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1])
    return len(text[: node.end_mark.index].rstrip())


def _nested(keys: tuple[str, ...], value: Any) -> Any:
    return {keys[0]: _nested(keys[1:], value)} if keys else value


def _inline(value: Any) -> str:
    data = json.loads(json.dumps(value, default=str))
    text = yaml.safe_dump([data], default_flow_style=True, width=MAX_BYTES, sort_keys=False).strip()
    if "\n" in text:
        text = yaml.safe_dump([data], default_flow_style=True, width=MAX_BYTES, default_style='"').strip()
    return text[1:-1]


def _lines(keys: tuple[str, ...], value: Any, indent: int) -> str:
    start = f"{' ' * indent}{_inline(keys[0])}:"
    return f"{start}\n{_lines(keys[1:], value, indent + 2)}" if keys[1:] else f"{start} {_inline(value)}\n"
