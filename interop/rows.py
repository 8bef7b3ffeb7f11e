"""Compares the rows of two engines, ignoring Arrow layout and row order."""

from collections import Counter
from collections.abc import Hashable
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

import pyarrow as pa


def normalize_value(value: Any) -> Hashable:
    match value:
        case dict():
            return tuple((name, normalize_value(member)) for name, member in value.items())
        case list() | tuple():
            return tuple(map(normalize_value, value))
        case float():
            return repr(value)  # NaN equals NaN, and -0.0 is not 0.0
        case UUID():
            return str(value)
        case datetime() if value.tzinfo:
            return value.astimezone(UTC)
        case _:
            return value


def assert_same_rows(firn_rows: pa.Table, other_rows: pa.Table, context: object = "") -> None:
    assert firn_rows.column_names == other_rows.column_names, context
    left, right = (Counter(map(normalize_value, table.to_pylist())) for table in (firn_rows, other_rows))
    assert left == right, f"{context}\nonly Firn: {list(left - right)[:3]}\nonly the other: {list(right - left)[:3]}"
