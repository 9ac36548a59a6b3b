from fairpath.disclosure.published import Published


def as_html(audit: Published) -> str:
    return ""


def as_compact_html(audit: Published) -> str:
    return ""
