"""How much the readers take. Each limit is far above real use, and is stated in docs/logs.md."""

FILES = 200_000
COLUMNS = 20_000
ROW_CHARACTERS = 16_000_000
TITLE_ROWS = 100
NESTING = 32
JSON_ARRAY_CHARACTERS = 100_000_000
WORKBOOK_BYTES = 2_000_000_000
"""Of all that a workbook holds, once unpacked."""
WORKBOOK_TABLE_BYTES = 250_000_000
"""Of all but its sheets: shared text and styles are held in memory whole."""
WORKBOOK_ROWS = 1_048_576
WORKBOOK_RATIO = 200
"""How many times its own size a workbook may unpack to. Real ones reach about 20."""
