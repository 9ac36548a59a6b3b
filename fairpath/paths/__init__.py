"""Interprets cells: which group each is in, its label, and its state at each stage."""
