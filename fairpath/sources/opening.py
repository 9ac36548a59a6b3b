import dataclasses
from typing import Any

import polars as pl

from fairpath.errors import InputError
from fairpath.sources.frames import open_frame
from fairpath.sources.listing import list_files
from fairpath.sources.source import Source

Log = Any


def open_log(log: Any, wanted: Any, format: Any) -> Source:
    if source := open_frame(log, wanted):
        return source
    files = list_files(log)
    if not files:
        raise InputError(f"{log} does not exist.")
    parts = [
        pl.scan_parquet(f)
        if open(f, "rb").read(4) == b"PAR1"
        else pl.scan_csv(f, infer_schema=False)
        for f in files
    ]
    return dataclasses.replace(
        open_frame(pl.concat(parts, how="diagonal_relaxed"), wanted), name=str(log)
    )
