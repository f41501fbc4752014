"""A function's type hints, as a JSON schema and as a check of its arguments."""

import functools
import inspect
import json
import reprlib
import types
import typing
from collections.abc import Callable
from typing import Annotated, Any, Literal

import pydantic

JSON_TYPES = {
    int: "integer",
    float: "number",
    bool: "boolean",
    str: "string",
    list: "array",
    tuple: "array",
    dict: "object",
}


def parameters_schema(function: Callable[..., Any]) -> dict[str, Any]:
    parameters = _named_parameters(function)
    return {
        "type": "object",
        "properties": {p.name: _schema_of(_hint_of(function, p)) for p in parameters},
        "required": [p.name for p in parameters if p.default is p.empty],
    }


def checked_arguments(
    function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> inspect.BoundArguments:
    """Raises `TypeError` for an argument that is missing, unknown or of the wrong type."""
    bound = inspect.signature(function).bind(*args, **kwargs)
    for parameter in _named_parameters(function):
        name, hint = parameter.name, _hint_of(function, parameter)
        if name not in bound.arguments or bound.arguments[name] is parameter.default:
            continue
        try:
            bound.arguments[name] = _validated(hint, bound.arguments[name])
        except pydantic.ValidationError as error:
            problem = error.errors()[0]["msg"].replace("Input should", "must")
            raise TypeError(
                f"{name} {problem}, got {reprlib.repr(bound.arguments[name])}"
            ) from None
    return bound


def _named_parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    parameters = inspect.signature(function).parameters.values()
    return [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]


def _hint_of(function: Callable[..., Any], parameter: inspect.Parameter) -> Any:
    """Under `from __future__ import annotations`, a hint is text until it is resolved."""
    if parameter.annotation is parameter.empty:
        return Any
    source = inspect.unwrap(getattr(function, "func", function))
    holder = types.SimpleNamespace(__annotations__={"hint": parameter.annotation})
    try:
        scope = getattr(source, "__globals__", {})
        return typing.get_type_hints(holder, scope, include_extras=True)["hint"]
    except NameError:  # imported for type checkers only
        return Any


def _schema_of(hint: Any) -> dict[str, Any]:
    origin, inner = typing.get_origin(hint), typing.get_args(hint)
    if origin is Annotated:
        texts = [note for note in inner[1:] if isinstance(note, str)]
        return _schema_of(inner[0]) | ({"description": texts[0]} if texts else {})
    if origin is Literal:
        return _schema_of(type(inner[0])) | {"enum": list(inner)}
    if origin in (typing.Union, types.UnionType):
        options = [_schema_of(option) for option in inner if option is not types.NoneType]
        return options[0] if len(options) == 1 else {"anyOf": options}
    schema: dict[str, Any] = {"type": JSON_TYPES.get(origin or hint, "string")}
    return schema | {"items": _schema_of(inner[0])} if origin is list and inner else schema


def _validated(hint: Any, value: Any) -> Any:
    """Strictly: "3" is no integer. But a path, a date or a tuple arrives as JSON spells it."""
    try:
        adapter = _adapter(hint)
    except (pydantic.PydanticUserError, TypeError):  # a class that pydantic knows nothing of
        return value
    try:
        return adapter.validate_python(value, strict=True)
    except pydantic.ValidationError:
        return adapter.validate_json(json.dumps(value), strict=True)


@functools.lru_cache(maxsize=1024)
def _adapter(hint: Any) -> pydantic.TypeAdapter[Any]:
    return pydantic.TypeAdapter(hint)
