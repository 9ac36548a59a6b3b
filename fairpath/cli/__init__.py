"""The command line. It parses, calls and prints."""

from fairpath.cli.commands import main

__all__ = ["main"]
