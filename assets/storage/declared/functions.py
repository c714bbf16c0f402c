"""The functions that Edgekeeper adds to JMESPath's own."""

import json
from typing import Any

from jmespath.exceptions import JMESPathTypeError
from jmespath.functions import Functions, signature

from assets.storage.declared.values import Unfit, as_time
from resources import javascript

_TEXT: Any = {"types": ["string"]}


class MappingFunctions(Functions):
    def call_function(self, function_name: str, resolved_args: Any) -> Any:
        """A function of a missing field is missing too, as in SQL."""
        try:
            return super().call_function(function_name, resolved_args)
        except JMESPathTypeError as error:
            if error.current_value is None:
                return None
            raise

    @signature(_TEXT)
    def _func_trim(self, text: str) -> str:
        return text.strip(javascript.WHITESPACE)

    @signature(_TEXT)
    def _func_lower(self, text: str) -> str:
        return text.lower()

    @signature(_TEXT)
    def _func_upper(self, text: str) -> str:
        return text.upper()

    @signature(_TEXT, _TEXT)
    def _func_split(self, text: str, separator: str) -> list[str]:
        return text.split(separator) if text else []

    @signature(_TEXT, _TEXT, _TEXT)
    def _func_replace(self, text: str, old: str, new: str) -> str:
        return text.replace(old, new)

    @signature({"types": []})
    def _func_from_json(self, value: Any) -> Any:
        """Apps that stringify a field often have older records in which they did not."""
        try:
            return (json.loads(value) if value else None) if isinstance(value, str) else value
        except ValueError:
            raise Unfit("text that is not valid JSON") from None

    @signature(_TEXT, _TEXT)
    def _func_parse_time(self, text: str, pattern: str) -> Any:
        return as_time(text, form="iso", pattern=pattern) if text else None


FUNCTIONS: dict[str, Any] = MappingFunctions.FUNCTION_TABLE
