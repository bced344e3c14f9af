"""Small stand-ins for our own releases: real manifests and signatures around made-up programs."""

import hashlib
from dataclasses import replace

from d4r_installer.sources.releases.suite_manifest import SuiteFile, SuiteManifest, manifest_files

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
        path: SuiteFile(
            size=len(data),
            sha256=hashlib.sha256(data).hexdigest(),
            executable=path.startswith("d4r-"),
            runtime=path.startswith(("d4r-run", "_internal/")),
        )
        for path, data in files.items()
    }
    manifest = SuiteManifest("0.1.0", "linux-x86_64", channel, sequence, list(targets), {}, entries)
    manifest = replace(manifest, **fields)
    for path, data in {**files, **manifest_files(manifest, key)}.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(data)
    return folder


def make_predecessor(folder, key):
    """Turn a real unpacked release into the one before it, whose programs have libraries of their own."""
    manifest = SuiteManifest.parse((folder / "manifest.json").read_bytes())
    [libraries] = folder.glob("_internal-*")
    files = {
        path.replace(libraries.name, "_internal-previous"): entry for path, entry in manifest.files.items()
    }
    libraries.rename(folder / "_internal-previous")
    for program in folder.glob("d4r-*"):
        program.write_bytes(program.read_bytes().replace(libraries.name.encode(), b"_internal-previous"))
        files[program.name] = replace(
            files[program.name], sha256=hashlib.sha256(program.read_bytes()).hexdigest()
        )
    for path, data in manifest_files(
        replace(manifest, sequence=manifest.sequence - 1, files=files), key
    ).items():
        (folder / path).write_bytes(data)
    return folder
