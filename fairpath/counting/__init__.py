"""Case rows in, cells out. Apart from the readers, this is the only code that sees a row."""
