"""Published audits on disk and on screen."""
