"""Python's, numpy's and pandas' values as JSON's."""

from __future__ import annotations

import datetime
import decimal
import enum
import math
import os
import sys
import uuid
from collections.abc import Mapping
from typing import Any

_PLAIN = (str, int, bool, type(None))


def plain(value: Any) -> Any:
    """What is missing becomes None, and times ISO 8601. Raises TypeError for what has no faithful form."""
    if type(value) in _PLAIN:
        return value
    if isinstance(value, enum.Enum):
        return plain(value.value)
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None if math.isnan(value) else str(float(value))
    if isinstance(value, (str, int)):
        return value
    if isinstance(value, Mapping):
        return _plain_mapping(value)
    if isinstance(value, (list, tuple, range)):
        return [plain(item) for item in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, type) and hasattr(value, "model_json_schema"):  # A Pydantic class stands for its schema.
        return plain(value.model_json_schema())
    # A value of theirs cannot exist unless they have been imported.
    if pandas := sys.modules.get("pandas"):
        if value is pandas.NA or value is pandas.NaT:
            return None
        if isinstance(value, (pandas.Period, pandas.Interval)):
            return str(value)
    if isinstance(value, (datetime.date, datetime.time)):
        return value.isoformat()
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    if isinstance(value, (decimal.Decimal, uuid.UUID)):
        return str(value)
    if (numpy := sys.modules.get("numpy")) and isinstance(value, (numpy.generic, numpy.ndarray)):
        return _plain_numpy(value)
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    raise TypeError(f"a value of type {type(value).__name__} cannot be sent")


def _plain_mapping(mapping: Mapping[Any, Any]) -> dict[str, Any]:
    converted = {}
    for key, value in mapping.items():
        try:
            converted[str(key)] = plain(value)
        except TypeError as error:
            raise TypeError(f"in '{key}', {error}") from None
    if len(converted) < len(mapping):
        raise TypeError("two keys are the same as text")
    return converted


def _plain_numpy(value: Any) -> Any:
    kind = value.dtype.kind
    if value.ndim > 0:
        return [plain(item) for item in value]
    if kind == "f":
        return plain(float(str(value)))  # item() would make 0.10000000149011612 of a 32-bit 0.1.
    if kind in "Mm":
        value = value.astype(f"{kind}8[us]")  # item() would make a bare number of nanoseconds.
    item = value.item()
    if type(item) is type(value):
        raise TypeError(f"a value of type {value.dtype} cannot be sent")
    return plain(item)
