"""Writes and reads whole folders."""

import os
import stat


def write_tree(root, files):
    """Create `files`, a mapping from relative path to bytes."""
    root.mkdir(parents=True, exist_ok=True)
    for name, data in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(data)
    return root


def read_tree(root):
    """The bytes of every file, by relative path, leaving out `.d4r`."""
    return {
        name: details[0]
        for name, details in snapshot(root).items()
        if details is not None and not name.startswith(".d4r/")
    }


def snapshot(root):
    """All that an uninstall must give back: each file's bytes, mode and time, each link, each folder."""
    found = {}
    for folder, folders, files in os.walk(root):
        for name in folders + files:
            path = os.path.join(folder, name)
            status, details = os.lstat(path), None
            if stat.S_ISLNK(status.st_mode):
                details = (os.readlink(path),)
            elif not stat.S_ISDIR(status.st_mode):
                with open(path, "rb") as file:
                    details = (file.read(), stat.S_IMODE(status.st_mode), status.st_mtime_ns)
            found[path[len(str(root)) + 1 :].replace(os.sep, "/")] = details
    return found
