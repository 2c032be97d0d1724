"""Python functions as tools that the model can call. Their schemas are pydantic's."""

import inspect
from collections.abc import Callable
from typing import Any, cast

from pydantic import ConfigDict, TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from ..files import Json


class _Schema(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> Json:
        return {}  # A type that JSON cannot describe takes any value.


def declaration(function: Callable[..., Any]) -> Json:
    """What the model is told: the function's name, docstring and annotated parameters."""
    config = ConfigDict(arbitrary_types_allowed=True)
    adapter: TypeAdapter[Any] = TypeAdapter(cast(Any, function), config=config)
    return {
        "name": function.__name__,
        "description": inspect.getdoc(function) or function.__name__,
        "parameters": adapter.json_schema(schema_generator=_Schema),
    }
