"""Data checks, run by Great Expectations on a profile of the cells before any metric."""
