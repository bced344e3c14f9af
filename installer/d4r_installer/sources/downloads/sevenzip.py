"""Takes one file out of a 7-Zip self-extractor, which is never run."""

import base64
import mmap
import os
import shutil
import struct
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from d4r_base.errors import D4rError
from d4r_base.wording import printable
from d4r_installer.sources.downloads.pin import MIB, Pin
from d4r_installer.sources.downloads.programs import TimedOut, installed, run_program

SEVEN_ZR = Pin(
    name="7zr.exe",
    sha256="256feca8e274e5da655e2a284fabafd9f554365eb164862089dacd4e8276d282",
    url="https://github.com/ip7z/7zip/releases/download/26.04/7zr.exe",
    size=MIB,
    licence="https://www.7-zip.org/license.txt",
    version="26.04",
)
USE_SEVEN_ZR = os.name == "nt"
TIME_LIMIT = 600.0
SCRATCH_SUFFIX = ".bare"

_SIGNATURE = b"7z\xbc\xaf\x27\x1c"
# An LZMA2 archive of one file, on which a program shows that it works.
_PROBE = base64.b64decode(
    "N3q8ryccAAQFiloDEQAAAAAAAABGAAAAAAAAANhZujLgADsACV0AMg0KVk4QAAAAAAEEBgABCREABwsB"
    "AAEhIQEADDwACAoBcSnDEgAABQEZDAAAAAAAAAAAAAAAABENAHAAcgBvAGIAZQAAABUGAQAggKSBAAA="
)
_PROBE_MEMBER, _PROBE_CONTENT = "probe", b"d4r" * 20


def installed_programs() -> Iterator[Path]:
    """The extractors on this machine, best first."""
    names = ("7zz", "7z", "7za", "7zr") if os.name == "nt" else ("7zz", "7z", "7za", "7zr", "bsdtar")
    yield from filter(None, map(installed, names))
    for folder in filter(None, map(os.environ.get, ("ProgramW6432", "ProgramFiles", "ProgramFiles(x86)"))):
        yield Path(folder, "7-Zip", "7z.exe")


def first_working(programs: Iterable[Path]) -> Path | None:
    """The first of these that really extracts a file."""
    with tempfile.TemporaryDirectory(prefix="d4r-7z-") as scratch:
        archive, member = Path(scratch, "probe.7z"), Path(scratch, _PROBE_MEMBER)
        archive.write_bytes(_PROBE)
        for program in programs:
            try:
                extract(program, archive, _PROBE_MEMBER, member, lambda: None, limit=20)
            except D4rError:
                continue
            if member.read_bytes() == _PROBE_CONTENT:
                return program
    return None


def extract(
    program: Path, archive: Path, member: str, out: Path, tick: Callable[[], None], limit: float = TIME_LIMIT
) -> None:
    """Write what the program gives for `member` to `out`.

    Exit codes say little: some programs find nothing and report success, and others warn about the
    signature at the end of a good archive. The caller judges by the hash.
    """
    bare = out.with_suffix(SCRATCH_SUFFIX)
    try:
        with out.open("wb") as output, tempfile.TemporaryFile() as errors:
            command: list[str | Path] = [program, "e", "-so", "-y", "--", archive, member]
            if program.name == "bsdtar":
                _cut_stub(archive, bare)
                command = [program, "-xOf", bare, member]
            run_program(command, output, errors, limit, tick)
            errors.seek(0)
            complaint = " ".join(errors.read(500).decode(errors="replace").split())
        if out.stat().st_size:
            return
    except OSError as error:
        complaint = str(error)
    except TimedOut as error:
        complaint = error.message
    finally:
        bare.unlink(missing_ok=True)
    out.unlink(missing_ok=True)
    raise D4rError(
        printable(f"{program} could not extract {member} from {archive}: {complaint or 'it has none'}."),
        id="download.extraction",
        remedy="Install the current 7-Zip and try again, or extract the file elsewhere and import it.",
    )


def _cut_stub(archive: Path, bare: Path) -> None:
    """bsdtar misses an archive behind a large stub. The stub holds the signature too, without its CRC."""
    with archive.open("rb") as source, bare.open("wb") as destination:
        with mmap.mmap(source.fileno(), 0, access=mmap.ACCESS_READ) as data:
            start = data.find(_SIGNATURE)
            while start >= 0 and not _is_start_header(data[start : start + 32]):
                start = data.find(_SIGNATURE, start + 1)
        source.seek(max(start, 0))
        shutil.copyfileobj(source, destination)


def _is_start_header(header: bytes) -> bool:
    return header[8:12] == struct.pack("<I", zlib.crc32(header[12:]))
