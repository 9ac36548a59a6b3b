"""What kind of file a part is, told by its content."""

import bz2
import gzip
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, BinaryIO, Literal, cast

from fairpath.errors import InputError
from fairpath.sources.parts import Part

Kind = Literal["Parquet", "workbook", "text"]

_SAVE = "Save it as xlsx or CSV"
_EXPORT = "Export it as Parquet or CSV"
_NOT_READ = {
    rb"\xd0\xcf\x11\xe0": ("an old (xls) or password-protected workbook", _SAVE),
    rb"ORC[\x00-\x08\x0b\x0e-\x1f]": ("an ORC file", _EXPORT),
    rb"Obj\x01": ("an Avro file", f"{_EXPORT}, or pass pl.read_avro(path) to fp.audit"),
    rb"ARROW1|FEA1|\xff{4}": ("an Arrow file", f"{_EXPORT}, or pass pl.scan_ipc(path) to fp.audit"),
    rb"SQLite format 3\x00": ("a SQLite database", _EXPORT),
    rb".{8}DUCK[\x00-\xff]\x00\x00": ("a DuckDB database", f"{_EXPORT}, or pass a relation"),
    rb"PARE[\x00-\xff]\x00\x00\x00": ("encrypted Parquet", "Export it without encryption"),
    rb"PAR1": ("compressed Parquet", "Unpack it"),
    rb"%PDF-": ("a PDF", "Export the data as CSV"),
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": ("an image", "Move it out of the log's folder"),
    rb"\$FL[23]@|<stata_dta>|HEADER RECORD\*{7}|\x00{12}\xc2\xea": ("SPSS, Stata or SAS", _EXPORT),
    rb"7z\xbc\xaf|Rar!\x1a|.{257}ustar[\x00 ]": ("a 7z, RAR or tar archive", "Unpack it"),
    rb"PK\x03\x04|\x1f\x8b": ("an archive inside an archive", "Unpack it"),
    rb"\x04\x22\x4d\x18|\xff\x06\x00\x00sNaPpY": ("packed with LZ4 or Snappy", "Unpack it"),
    rb"(?i:(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|table))": ("XML or HTML", _SAVE),
}
_ZIP = b"PK\x03\x04"
_ZSTD = re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18")
_BZIP2 = re.compile(rb"BZh[1-9](1AY&SY|\x17rE8P\x90)")
#: zipfile raises RuntimeError for a password, and NotImplementedError for a rare method.
DAMAGE = (
    OSError,
    EOFError,
    ValueError,
    RuntimeError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
)


def kind_of(part: Part) -> Kind:
    """Text stands for all that is streamed, compressed or not, JSON included."""
    with part.open() as file:
        start = file.read(4)
        if start == b"PAR1":
            return "Parquet"
        if start == _ZIP and _is_workbook(part, file):
            return "workbook"
    return "text"


def _is_workbook(part: Part, file: BinaryIO) -> bool:
    try:
        with zipfile.ZipFile(file) as archive:
            names = set(archive.namelist())
    except DAMAGE:
        raise damaged(part) from None
    if "xl/workbook.bin" in names:
        raise _not_read(part, "a binary (xlsb) workbook", _SAVE)
    if {"mimetype", "content.xml"} <= names or "Index/Document.iwa" in names:
        raise _not_read(part, "an OpenDocument (ods) or Numbers file", _SAVE)
    return "[Content_Types].xml" in names


def refuse_other_formats(part: Part, start: bytes) -> None:
    """Raises if the first bytes of a supposed text are those of a format that is not read."""
    for pattern, (what, way_out) in _NOT_READ.items():
        if re.match(pattern, start, re.DOTALL):
            raise _not_read(part, what, way_out)
    if part.entry.name.lower().endswith(".parquet"):
        raise damaged(part)


def _not_read(part: Part, what: str, way_out: str) -> InputError:
    return InputError(f"{part.shown} is {what}, which fairpath does not read. {way_out}.")


def damaged(part: Part) -> InputError:
    """A library's own account of the damage may quote rows, so it is left out."""
    return InputError(f"{part.shown} is damaged, cut short or encrypted. Export or copy it again.")


@contextmanager
def unpacked(part: Part) -> Iterator[IO[bytes]]:
    """The bytes of a text file, whatever it was compressed with."""
    with part.open() as file:
        start = file.read(10)
        file.seek(0)
        try:
            with _unpacker(part, file, start) as stream:
                yield stream
        except DAMAGE:
            raise damaged(part) from None


def _unpacker(part: Part, file: BinaryIO, start: bytes) -> IO[bytes]:
    if start.startswith(b"\x1f\x8b"):
        return cast(IO[bytes], gzip.GzipFile(fileobj=file))
    if _BZIP2.match(start):
        return bz2.BZ2File(file)
    if start.startswith(b"\xfd7zXZ\x00"):
        return lzma.LZMAFile(file)
    if _ZSTD.match(start):
        import pyarrow as pa

        return cast(IO[bytes], pa.CompressedInputStream(file, "zstd"))
    return _only_member(part, file) if start.startswith(_ZIP) else file


def _only_member(part: Part, file: BinaryIO) -> IO[bytes]:
    archive = zipfile.ZipFile(file)
    members = [
        member
        for member in archive.infolist()
        if not member.is_dir() and not re.search(r"(^|/)(__MACOSX/|\.DS_Store)", member.filename)
    ]
    if len(members) != 1:
        raise InputError(
            f"{part.shown} is an archive of {len(members):,} files. Unpack it, and name the "
            "folder or the log's own file."
        )
    return archive.open(members[0])
