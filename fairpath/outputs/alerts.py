from typing import Any

from fairpath.disclosure.published import Published


def alerts(audit: Published) -> list[dict[str, Any]]:
    return []
