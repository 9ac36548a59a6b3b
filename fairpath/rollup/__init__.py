"""Cells in, counts for every grouping out."""
