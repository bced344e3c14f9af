"""A file that is known by its hash, and where to get it."""

import os
from collections.abc import Iterable
from dataclasses import dataclass

from d4r_installer.transaction.content import Digest

MIB = 1 << 20


@dataclass(frozen=True, slots=True)
class Pin:
    """A vendor's file."""

    name: str
    sha256: Digest
    url: str  # empty where a release names a hash and no source
    size: int  # of the download, roughly: vendors publish no exact sizes
    licence: str
    version: str = ""
    member: str = ""  # set when `url` is an archive that holds the file
    archive_sha256: Digest = ""
    also: tuple[Digest, ...] = ()  # other files that will do if the user has them; never downloaded
    zip_title: str = ""  # set when that archive is a zip, which other pins may share

    @property
    def download_sha256(self) -> Digest:
        """The hash of what `url` serves."""
        return self.archive_sha256 if self.member else self.sha256

    @property
    def in_driver(self) -> bool:
        """Whether it takes 7-Zip to get at the file."""
        return bool(self.member) and not self.zip_title

    @property
    def size_limit(self) -> int:
        """Leaves room for a newer file than the one whose size is known."""
        return 2 * self.size + 64 * MIB

    @property
    def title(self) -> str:
        """The file's name and version."""
        return f"{self.name} {self.version}".strip()

    @property
    def download_title(self) -> str:
        """The name of what `url` serves."""
        if self.zip_title:
            return self.zip_title
        return f"the driver package with {self.name}" if self.member else self.name


def describe_downloads(pins: Iterable[Pin]) -> str:
    """What a user agrees to: each file, its source and size, and the licences."""
    wanted = list({pin.download_sha256: pin for pin in pins}.values())
    lines = [f"Downloads, about {megabytes(sum(pin.size for pin in wanted))} in all:"]
    for pin in wanted:
        how = ", in a driver package that is never run and is then deleted" if pin.in_driver else ""
        lines += [
            f"  {pin.zip_title or pin.title} ({megabytes(pin.size)}{how})",
            f"    {pin.url or 'no known source'}",
        ]
    if os.name == "nt" and any(pin.in_driver for pin in wanted):
        lines.append("  7-Zip's 7zr.exe (1 MB), unless 7-Zip is installed")
    lines.append("Downloading them accepts their licences:")
    lines += [f"  {licence}" for licence in dict.fromkeys(pin.licence for pin in wanted)]
    return "\n".join(lines)


def how_to_import(pin: Pin) -> str:
    """The way round a download that does not work."""
    if not pin.url:
        return f"Get the {pin.name} with SHA-256 {pin.sha256}, and import it."
    inner = f"\n  or just its {pin.member}, SHA-256 {pin.sha256}" if pin.member else ""
    return (
        f"You can fetch it another way, and import it:\n  {pin.url}\n  SHA-256 {pin.download_sha256}{inner}"
    )


def megabytes(size: int) -> str:
    """A size as players read it."""
    return f"{max(1, round(size / 1e6)):,} MB"
