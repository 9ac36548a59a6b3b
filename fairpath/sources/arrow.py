"""An Arrow array as a Polars series."""

from typing import Any

import polars as pl

from fairpath.sources.dtypes import object_as_text
from fairpath.sources.failures import POLARS_FAILURES


def arrow_series(array: Any) -> pl.Series:
    """Types that Polars cannot hold become text."""
    import pyarrow as pa

    kind = array.type
    if pa.types.is_timestamp(kind):
        # Arrow knows zones that Polars does not, and stores UTC in any case.
        return pl.Series(array.cast(pa.timestamp(kind.unit)))
    if not (pa.types.is_interval(kind) or pa.types.is_decimal256(kind) or pa.types.is_union(kind)):
        try:
            return pl.Series(array)
        except POLARS_FAILURES:
            pass
    return pl.Series([object_as_text(value) for value in array.to_pylist()], dtype=pl.String)
