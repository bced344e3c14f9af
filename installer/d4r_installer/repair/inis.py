"""Makes an INI file readable, and sets the routing keys. A player's other edits stay."""

from d4r_installer.repair.job import Job
from d4r_installer.settings.installation import FILES, File
from d4r_installer.sources.releases.release import Release
from d4r_installer.transaction import edit, hash_bytes
from d4r_runtime import config


def mend_ini(job: Job, file: File, source: Release | None) -> None:
    install = job.install
    path = install.file_path(file)
    name = install.name_of(path)
    if name.lower() not in map(str.lower, job.files("file.missing", "ini.encoding", "optiscaler.routing")):
        return
    current = install.read(file)
    data = _replacement(job, file, name, source) if current is None else config.as_utf8(current)
    if data is None or not install.is_inside(path):
        return
    if data != current:
        job.draft.summary.append(f"Restored {name}" if current is None else f"Converted {name} to UTF-8")
    if file == "optiscaler" and install.package:
        faults = config.routing_faults(data, install.package, install.root, install.shipped(file))
        data = config.set_values(data, faults)
        job.draft.summary += [f"Set {key}={value} in {name}" for key, value in faults.items()]
    entry = install.receipt.entry(name) if install.receipt else None
    # Undoing the only edit makes the file ours again.
    pristine = (
        entry is not None and not entry.edited and (current is None or hash_bytes(data) == entry.digest)
    )
    job.draft.wanted[name] = edit(data, current, edited=not pristine and data != install.shipped(file))


def _replacement(job: Job, file: File, name: str, source: Release | None) -> bytes | None:
    """A lost INI file as we last wrote it, with the options of the install; else as it was released."""
    entry = job.install.receipt.entry(name) if job.install.receipt else None
    backup = job.folder.backup(entry.digest) if entry and entry.digest else None
    if backup:
        return backup
    released = job.install.shipped(file) or (source and source.read(FILES[file]))
    return released or (config.default_ini(job.install.dialect) if file == "d4r" else None)
