"""The table `versions`. It holds no count, so it has nothing to mask."""

import polars as pl

from fairpath.analyses.table import named
from fairpath.paths.groups import named_values
from fairpath.paths.trace import Paths


def versions_table(paths: Paths) -> pl.DataFrame:
    found = []
    for facet in (facet for facet in paths.plan.facets if facet.kind == "version"):
        rows, (version, *dated) = paths.facets[facet.name], facet.probes
        period = pl.col(dated[0].name) if dated else pl.lit(None, pl.String)
        found.append(
            rows.select(period=period, version=named(*named_values(rows, version)))
            .group_by("version")
            .agg(first_period=pl.col("period").min(), last_period=pl.col("period").max())
            .sort("first_period", "version", nulls_last=True)
            .select(pl.lit(version.columns[0]).alias("column"), pl.all())
        )
    return pl.concat(found)
