"""Field types that payloads, envelopes and key documents share."""

import base64
from datetime import UTC, datetime
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from resources.errors import EdgekeeperError

_TIME = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}\.[0-9]{3}Z$"


class SigningError(EdgekeeperError):
    """The key or the signing service could not be used."""


class StrictModel(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, defer_build=True)


def timestamp(moment: datetime) -> str:
    """The one spelling of a time, which sorts as text."""
    return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def encode_base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def decode_base64(text: str) -> bytes:
    """Only the canonical spelling is read, so that no two texts stand for the same bytes."""
    try:
        if encode_base64(data := base64.b64decode(text, validate=True)) == text:
            return data
    except ValueError:
        pass
    raise ValueError("not standard padded base64")


def first_problem(error: ValidationError) -> str:
    """One line, which quotes no value."""
    problem = error.errors()[0]
    place = ".".join(str(part)[:40] for part in problem["loc"])
    message = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "model_type":
        message = "should be a JSON object"
    elif problem.get("ctx", {}).get("pattern") == _TIME:
        message = "should be written like 2030-01-31T09:00:00.000Z"
    return f"{place}: {message}" if place else message


def _real_time(text: str) -> str:
    datetime.fromisoformat(text)
    return text


Time = Annotated[str, Field(pattern=_TIME), AfterValidator(_real_time)]
