"""Polars expressions that read a column as text, as numbers or as times."""
