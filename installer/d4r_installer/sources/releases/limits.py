"""What a release may cost to open. Each limit is far above any real release."""

from d4r_installer.sources.downloads.pin import MIB

GIB = 1024 * MIB

ARCHIVE_BYTES = 4 * GIB
UNPACKED_BYTES = 16 * GIB
MEMBERS = 50_000
DIRECTORY_BYTES = 12 * MIB
"""A zip's list of members, which is read whole before they can be counted."""

EXPANSION = 100
"""Unpacked bytes for each byte of the zip. Compiled code reaches about 4."""
EXPANSION_GRACE = 128 * MIB
"""A zip that unpacks to less is harmless at any ratio."""

SMALL_FILE_BYTES = 16 * MIB
"""Any file that is read into memory: a manifest, a script, an INI or a code object."""
