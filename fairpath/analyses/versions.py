"""The table `versions`. It holds no count, so it has nothing to mask."""

import polars as pl

from fairpath.paths.facets import versions_in
from fairpath.paths.groups import natural_order
from fairpath.paths.trace import Paths


def versions_table(paths: Paths) -> pl.DataFrame:
    found = []
    for facet in (facet for facet in paths.plan.facets if facet.kind == "version"):
        rows, (version, *dated) = paths.facets[facet.name], facet.probes
        names = versions_in(rows, version)
        period = pl.col(dated[0].name) if dated else pl.lit(None, pl.String)
        order = pl.col("version").cast(pl.Enum(sorted(names.unique(), key=natural_order)))
        found.append(
            rows.select(period=period, version=names)
            .group_by("version")
            .agg(first_period=pl.col("period").min(), last_period=pl.col("period").max())
            .sort("first_period", "last_period", order, nulls_last=True)
            .select(pl.lit(version.columns[0]).alias("column"), pl.all())
        )
    return pl.concat(found)
