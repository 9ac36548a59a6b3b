"""Files, folders and frames as one lazy frame with a row for each row of the log."""

from fairpath.sources.listing import list_files
from fairpath.sources.opening import Log, open_log
from fairpath.sources.source import Input, Note, Source

__all__ = ["Input", "Log", "Note", "Source", "list_files", "open_log"]
