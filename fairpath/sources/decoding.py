"""The bytes of a text file as blocks of whole lines, each line ending in a line feed."""

import codecs
import io
from collections.abc import Generator, Iterator

from fairpath.errors import InputError
from fairpath.sources import limits
from fairpath.sources.kinds import refuse_other_formats, unpacked
from fairpath.sources.parts import Part
from fairpath.sources.tally import Event, Tally
from fairpath.wording import quoted

#: The first block is small, so that a look at the top of a file costs little.
FIRST_BLOCK_BYTES = 1 << 16
BLOCK_BYTES = 1 << 22

_BOMS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_ZERO_BYTES = {
    (False, True, True, True): "utf-32-le",
    (True, True, True, False): "utf-32-be",
    (False, True, False, True): "utf-16-le",
    (True, False, True, False): "utf-16-be",
}
#: What `surrogateescape` leaves for a byte that is not UTF-8, and that byte in Windows-1252.
_LEGACY = {
    chr(0xDC00 + byte): bytes([byte]).decode("cp1252", "ignore") or chr(byte)
    for byte in range(0x80, 0x100)
}


def text_blocks(
    part: Part, encoding: str | None, tally: Tally, longest: int = limits.ROW_CHARACTERS
) -> Generator[str, None, None]:
    """Any line end becomes a line feed, and the last line gets one too."""
    rest, line = "", 1
    for text in _decoded(part, encoding, tally):
        if (at := text.find("\0")) >= 0:
            line += text.count("\n", 0, at)
            raise InputError(
                f"{part.shown} is not text, or is damaged: line {line} holds a zero byte. "
                "Export it again as CSV or Parquet, or set format.encoding."
            )
        end = text.rfind("\n") + 1
        if len(rest) + (text.find("\n") if end else len(text)) > longest:
            raise InputError(
                f"{part.shown} line {line} is longer than {longest:,} characters. Save the log "
                "with one row on each line."
            )
        if end:
            yield rest + text[:end]
            rest, line = "", line + text.count("\n")
        rest += text[end:]
    if rest := rest.rstrip("\x1a"):
        yield rest + "\n"


def _decoded(part: Part, given: str | None, tally: Tally) -> Iterator[str]:
    with unpacked(part) as stream:
        data = stream.read(FIRST_BLOCK_BYTES)
        refuse_other_formats(part, data)
        encoding = _encoding(data, given)
        errors = "strict" if encoding else "surrogateescape"
        decoder = codecs.getincrementaldecoder(encoding or "utf-8")(errors)
        line_ends = io.IncrementalNewlineDecoder(None, translate=True)
        while True:
            try:
                text = decoder.decode(data, final=not data)
                text = _as_legacy(text, tally) if not encoding else text
                # Some codecs let half a surrogate pair through, which Polars cannot hold.
                text.isascii() or text.encode()
            except UnicodeError:
                raise InputError(
                    f"{part.shown} is not valid {quoted(encoding)} text. Set format.encoding to "
                    "its real encoding, or save it as UTF-8."
                ) from None
            # Files joined with `cat` keep a byte-order mark at the start of each.
            yield line_ends.decode(text.replace("\ufeff", ""), final=not data)
            if not data:
                return
            data = stream.read(BLOCK_BYTES)


def _encoding(start: bytes, given: str | None) -> str | None:
    """None stands for UTF-8 that may turn out to be Windows-1252."""
    if start.startswith(codecs.BOM_UTF8):
        return given and "utf-8"
    if marked := next((name for bom, name in _BOMS.items() if start.startswith(bom)), None):
        return marked
    if given not in (None, "utf-16", "utf-32"):
        return given
    zeros = tuple(start[at::4].count(0) > len(start) / 12 for at in range(4))
    return _ZERO_BYTES.get((zeros[0], zeros[1], zeros[2], zeros[3]), given)


def _as_legacy(text: str, tally: Tally) -> str:
    try:
        text.isascii() or text.encode()
    except UnicodeEncodeError:
        tally.add(Event.LEGACY)
        for escaped, char in _LEGACY.items():
            text = text.replace(escaped, char)
    return text
