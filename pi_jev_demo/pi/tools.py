"""Python functions as tools that the model can call."""

import inspect
from collections.abc import Callable
from typing import Any, TypeAlias, get_origin

from .channel import Json

Tool: TypeAlias = Callable[..., Any]

JSON_TYPES: dict[Any, str] = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    list: "array",
    dict: "object",
}


def declaration(function: Tool) -> Json:
    """What the model is told: the function's name, docstring and annotated parameters."""
    parameters = inspect.signature(function, eval_str=True).parameters.values()
    return {
        "name": function.__name__,
        "description": inspect.getdoc(function) or function.__name__,
        "parameters": {
            "type": "object",
            "properties": {p.name: _schema(p.annotation) for p in parameters},
            "required": [p.name for p in parameters if p.default is p.empty],
            "additionalProperties": False,
        },
    }


def _schema(annotation: Any) -> Json:
    json_type = JSON_TYPES.get(get_origin(annotation) or annotation)
    return {"type": json_type} if json_type else {}
