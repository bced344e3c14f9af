"""Writes and reads whole folders."""

import json
import os
import stat


def write_tree(root, files):
    """Write `{relative path: bytes, text or JSON}`. A path that ends in a slash is an empty folder."""
    root.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        path = root / name
        if name.endswith("/"):
            path.mkdir(parents=True, exist_ok=True)
            continue
        data = json.dumps(content) if isinstance(content, dict | list) else content
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data.encode() if isinstance(data, str) else data)
    return root


def read_tree(root):
    """The bytes of every file, by relative path, leaving out `.d4r`."""
    return {
        name: data
        for name, data in contents(root).items()
        if data is not None and not name.startswith(".d4r/")
    }


def contents(root):
    """Every file's bytes, and None for every folder."""
    return {name: details and details[0] for name, details in snapshot(root).items()}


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
