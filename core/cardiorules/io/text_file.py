"""Decoding a text file, which may be gzip-compressed."""

from __future__ import annotations

import gzip
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import filterfalse
from pathlib import Path
from typing import IO, Any, TextIO, cast

from cardiorules.data.notice import Notice
from cardiorules.errors import UserError
from cardiorules.io.limits import MAX_LINE_BYTES

MAX_NUL_FRACTION = 0.01

_GZIP_SIGNATURE = b"\x1f\x8b"
_SAMPLE_BYTES = 1 << 16
_BUFFER_BYTES = 1 << 16
_MIN_DISTINCT_CELLS = 4
"""Fewer cells are too short a sample unless they are repeated."""
_CANDIDATE_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257"),
    *("cp932", "gb18030", "big5", "cp949"),
)


@dataclass(frozen=True)
class TextFile:
    stream: TextIO
    """Every line ends in a plain line feed."""
    encoding: str
    notices: tuple[Notice, ...]
    _raw_file: IO[bytes]
    _size: int

    @property
    def fraction_read(self) -> float:
        return self._raw_file.tell() / max(self._size, 1)

    def read_block(self, character_count: int) -> bytes:
        """Read about `character_count` characters as whole UTF-8 lines, or b"" at end of file."""
        text = self.stream.read(character_count)
        if text and not text.endswith("\n"):
            text += self.stream.readline().removesuffix("\n") + "\n"
        return text.encode()


class _LineLimiter(io.RawIOBase):
    """A reader that raises `UserError` once a line exceeds `MAX_LINE_BYTES`."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._line_length = file, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._file.tell()

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._line_length = 0
        return self._file.seek(offset, whence)

    def readinto(self, buffer: Any) -> int:
        block = self._file.read(min(len(buffer), _BUFFER_BYTES))
        line_end = max(block.rfind(b"\n"), block.rfind(b"\r"))
        self._line_length = len(block) + (self._line_length if line_end < 0 else -line_end - 1)
        if self._line_length > MAX_LINE_BYTES:
            raise UserError(
                f"It has a line longer than the limit of {MAX_LINE_BYTES // 10**6} MB. Export it "
                "again with one line for each row, and without embedded documents."
            )
        buffer[: len(block)] = block
        return len(block)


@contextmanager
def open_text(path: Path, encoding: str | None) -> Iterator[TextFile]:
    """Open `path` as text, decompressing gzip and detecting `encoding` if it is None."""
    with path.open("rb") as raw_file:
        is_compressed = raw_file.peek(2)[:2] == _GZIP_SIGNATURE
        content = cast(IO[bytes], gzip.GzipFile(fileobj=raw_file)) if is_compressed else raw_file
        content = io.BufferedReader(_LineLimiter(content), _BUFFER_BYTES)
        notices: tuple[Notice, ...] = ()
        if encoding is None:
            encoding = _detect_encoding(content)
            if not encoding.startswith("utf"):
                text = f"The text was read as {encoding}. If letters look wrong, set the encoding."
                notices = (Notice(text),)
        try:
            stream = io.TextIOWrapper(content, encoding)
        except (LookupError, ValueError):
            raise UserError(f"“{encoding}” is not an encoding. Try utf-8 or cp1252.") from None
        try:
            if stream.read(1) != "\ufeff":
                stream.seek(0)
            yield TextFile(stream, encoding, notices, raw_file, path.stat().st_size)
        except UnicodeError:
            raise UserError(f"Its text is not all {encoding}. Set the encoding.") from None


def _detect_encoding(content: IO[bytes]) -> str:
    if not (sample := _sample_non_ascii_cells(content)):
        return "utf-8"
    from chardet import detect

    detection = detect(sample, include_encodings=_CANDIDATE_ENCODINGS, compat_names=False)
    if detection["encoding"] is None:
        raise UserError("It is not text in a usual encoding. Set the encoding, or export it again.")
    return detection["encoding"]


def _sample_non_ascii_cells(content: IO[bytes]) -> bytes:
    """Return the first non-ASCII cells. Numeric cells would dilute the detector's statistics."""
    blocks: Iterator[bytes] = iter(
        lambda: content.read(_SAMPLE_BYTES) + content.readline(_SAMPLE_BYTES), b""
    )
    blocks = map(_remove_stray_nuls, blocks)
    cells = re.split(rb"[\r\n\t,;]", next(filterfalse(_is_ascii_text, blocks), b""))
    content.seek(0)
    non_ascii_cells = [cell for cell in cells if not _is_ascii_text(cell)]
    # A label repeated in every row would outweigh the header. UTF-16 needs its byte alignment.
    distinct_cells = dict.fromkeys(non_ascii_cells)
    if len(distinct_cells) < _MIN_DISTINCT_CELLS or any(b"\0" in cell for cell in distinct_cells):
        return b" ".join(non_ascii_cells)
    return b" ".join(distinct_cells)


def _remove_stray_nuls(block: bytes) -> bytes:
    """Remove NUL bytes if they are too rare for UTF-16 or a binary format."""
    # A search is many times faster than a count, and usually decides.
    has_stray_nuls = b"\0" in block and block.count(0) < MAX_NUL_FRACTION * len(block)
    return block.replace(b"\0", b"") if has_stray_nuls else block


def _is_ascii_text(text: bytes) -> bool:
    return text.isascii() and b"\0" not in text
