"""Small stand-ins for our own releases: real manifests and signatures around made-up programs."""

import hashlib
from dataclasses import replace

from d4r_installer.sources.releases.suite_manifest import Entry, Manifest, manifest_files

_FILES = {
    "d4r-install": b"the installer",
    "d4r-run": b"the runtime",
    "_internal/python.lib": b"the interpreter",
    "d4r.ini": b"[DLSS]\n",
}


def make_suite(folder, *, key=None, sequence=1, channel="stable", targets=(), files=None, **fields):
    """An unpacked release. `files` adds to its files or replaces them."""
    files = {**_FILES, **(files or {})}
    entries = {
        path: Entry(
            size=len(data),
            sha256=hashlib.sha256(data).hexdigest(),
            executable=path.startswith("d4r-"),
            runtime=path.startswith(("d4r-run", "_internal/")),
        )
        for path, data in files.items()
    }
    manifest = Manifest("0.1.0", "linux-x86_64", channel, sequence, list(targets), {}, entries)
    manifest = replace(manifest, **fields)
    for path, data in {**files, **manifest_files(manifest, key)}.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(data)
    return folder
