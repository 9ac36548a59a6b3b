"""The inner results of one SQL expression, each worked out once.

A Polars expression is a tree: one that uses a part twice holds two copies of it, so nesting would
double the work at every level. Here an inner result is a named step instead.
"""

from dataclasses import replace
from functools import cache

import polars as pl

from fairpath.counting.operands import Operand, Operands, folded


class Steps:
    def __init__(self, operands: Operands, anchor: str) -> None:
        """`anchor` is a column of the log, which gives a constant result its length."""
        self._schema = dict(operands.schema)
        self._steps: dict[str, pl.Expr] = {}
        self._anchor = anchor
        self.operands = replace(operands, schema=self._schema)

    def named(self, expr: pl.Expr) -> pl.Expr:
        """A cheap stand-in for the expression, good only inside what is later sealed."""
        if expr.meta.is_column():
            return expr
        if not expr.meta.root_names():
            expr = folded(expr)
        name = f"step {len(self._steps)}"
        self._schema[name], self._steps[name] = self.operands.dtype(expr), expr
        return pl.col(name)

    def held(self, value: Operand) -> Operand:
        """The same value, cheap to use many times and as any kind."""
        if value.literal is not None or value.constant is not None or value.kind == "null":
            return value
        inner = replace(value, expr=self.named(value.expr))
        reader = cache(lambda how: self.named(self.operands.read(inner, how)))
        return replace(inner, reader=reader)

    def sealed(self, expr: pl.Expr) -> pl.Expr:
        """The expression over the log's own columns."""
        needed = set(expr.meta.root_names())
        if needed and not needed & self._steps.keys():
            return expr
        # An unused step must not run: it could ask about a spelling that does not matter.
        for name, step in reversed(self._steps.items()):
            if name in needed:
                needed.update(step.meta.root_names())
        steps = [step.alias(name) for name, step in self._steps.items() if name in needed]

        def run(batch: pl.Series) -> pl.Series:
            rows = batch.struct.unnest()
            for step in steps:
                rows = rows.with_columns(step)
            return rows.with_columns(result=expr)["result"]

        columns = pl.struct(sorted(needed - self._steps.keys()) or [self._anchor])
        return columns.map_batches(run, return_dtype=self.operands.dtype(expr), is_elementwise=True)
