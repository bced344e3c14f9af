"""What an install and a repair must download, once the player's own files are counted."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from d4r_base.progress import Progress
from d4r_installer.planning.options import Options
from d4r_installer.sources.downloads.cache import Cache, Key
from d4r_installer.sources.downloads.pin import Pin
from d4r_installer.sources.releases.pins import known_pins
from d4r_installer.transaction import hash_file


def open_cache(
    pins: Iterable[Pin], options: Options, progress: Progress, nearby: Iterable[Path] = ()
) -> Cache:
    """The cache, with the files of --import in it unless this is a dry run."""
    cache, importable = Cache(options.cache_root, nearby), [*pins, *known_pins()]
    for path in () if options.dry_run else options.imports:
        cache.import_file(path, importable, progress)
    return cache


def downloads_for(pins: Mapping[Key, Pin], cache: Cache, options: Options) -> dict[Key, Pin]:
    """The pins that need consent. A dry run has imported nothing, and lists what --offline would lack."""
    if not options.dry_run:
        return {} if options.offline else cache.missing(pins)
    supplied = set(map(hash_file, options.imports))
    return {
        key: pin
        for key, pin in cache.missing(pins).items()
        if supplied.isdisjoint((pin.sha256, pin.download_sha256, *pin.also))
    }
