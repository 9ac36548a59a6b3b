"""YAML or a dict as a frozen, validated model. Nothing here knows any data."""
