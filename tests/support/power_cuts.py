"""A disk that forgets what was not synced.

`RecordingDisk` logs what a run does to a real folder. `Volume` replays that log, and says after each
operation what a power cut could leave. It is harsher than a journalling file system: a file's data and
each single folder entry are lost independently, so a rename can leave both of its names or neither.

An image is a tree in the form of `trees.snapshot`, frozen so that equal ones are tried only once.
"""

import os
import shutil
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from d4r_installer.transaction.disk import PosixDisk
from support.trees import snapshot


class Operation(NamedTuple):
    name: str
    paths: tuple
    site: str
    """The file and line that asked for it."""
    file: tuple | None = None


class UnsyncedDisk(PosixDisk):
    """For tests that cut no real power, and so need not wait for a real device."""

    def sync_files(self, paths):
        pass

    def sync_folders(self, paths):
        pass


class RecordingDisk:
    def __init__(self, root, hook=lambda name, paths: None):
        self.log, self._root, self._hook, self._disk = [], root, hook, UnsyncedDisk()

    def __getattr__(self, name):
        def record(*arguments):
            caller = sys._getframe(1)
            site = f"{os.path.basename(caller.f_code.co_filename)}:{caller.f_lineno}"
            paths = (
                list(arguments[0])
                if name.startswith("sync")
                else [a for a in arguments if isinstance(a, Path)]
            )
            self._hook(name, paths)
            result = getattr(self._disk, name)(*arguments)
            file = None
            if name == "write":
                status = paths[0].stat()
                file = (paths[0].read_bytes(), status.st_mode & 0o777, status.st_mtime_ns)
            depth = len(self._root.parts)
            inside = tuple(path.parts[depth:] for path in paths if path.parts[:depth] == self._root.parts)
            self.log.append(Operation(name, inside, site, file))
            return result

        return record


def capture(root):
    return frozenset(item for item in snapshot(root).items() if not item[0].endswith(".lock"))


def materialise(root, image):
    """Make the real folder `root` equal to `image`."""
    present = capture(root)
    shared = {item for item in present if item[1] and os.stat(f"{root}/{item[0]}").st_nlink > 1}
    for name, _ in shared:
        os.unlink(f"{root}/{name}")
    present -= shared
    for name, file in sorted(present - image, reverse=True):
        (shutil.rmtree if file is None else os.unlink)(f"{root}/{name}")
    for name, file in sorted(image - present):
        path = f"{root}/{name}"
        if file is None:
            os.mkdir(path)
            continue
        data, mode, mtime_ns = file
        with open(path, "wb") as stream:
            stream.write(data)
        os.chmod(path, mode)
        os.utime(path, ns=(mtime_ns, mtime_ns))


@dataclass(frozen=True)
class Volume:
    nodes: tuple
    """By inode number: a file's (bytes, mode, time), or None for a folder. The root is 0."""
    durable: dict
    """(folder inode, name) -> inode."""
    pending: tuple = ()
    """Unsynced entries, oldest first, as ((folder inode, name), inode). The inode of a removal is None."""
    dirty: frozenset = frozenset()
    """Files with unsynced data."""

    @classmethod
    def holding(cls, image):
        """A volume that has just been switched on."""
        items = [("", None), *sorted(image)]
        inodes = {name: inode for inode, (name, _) in enumerate(items)}
        entries = {
            (inodes[os.path.dirname(name)], os.path.basename(name)): inodes[name] for name, _ in items[1:]
        }
        return cls(tuple(file for _, file in items), entries)

    def replay(self, log, ignoring=None):
        """The volume after each operation, and halfway through each write. Syncs at `ignoring` do nothing."""
        volume = self
        yield volume
        for operation in log:
            if operation.name == "write":
                yield volume._after(operation._replace(file=_torn(operation.file)))
            if operation.site != ignoring:
                volume = volume._after(operation)
                yield volume

    def image(self, lost=(), torn=()):
        """What is there once the `lost` pending entries and the `torn` files' data are gone."""
        entries = {**self.durable, **dict(entry for n, entry in enumerate(self.pending) if n not in lost)}
        children = {}
        for (folder, name), inode in entries.items():
            if inode is not None:
                children.setdefault(folder, []).append((name, inode))
        found, folders = [], [("", 0)]
        for prefix, folder in folders:
            for name, inode in children.get(folder, ()):
                node = self.nodes[inode]
                found.append((prefix + name, _torn(node) if inode in torn else node))
                if node is None:
                    folders.append((f"{prefix}{name}/", inode))
        return frozenset(found)

    def power_cuts(self):
        """The images in which all, none, just one, or all but one of the unsynced entries are lost."""
        every = set(range(len(self.pending)))
        for lost in (every, set(), *({n} for n in every), *(every - {n} for n in every)):
            yield self.image(lost, self.dirty)
        yield self.image(every)

    def _after(self, operation):
        entries = {**self.durable, **dict(self.pending)}

        def inode(path):
            return entries[key(path)] if path else 0

        def key(path):
            return inode(path[:-1]), path[-1]

        def entering(*changes):
            return (*self.pending, *((key(path), node) for path, node in changes))

        paths, new = operation.paths, len(self.nodes)
        match operation.name:
            case "write" | "make_folder":
                dirty = self.dirty | {new} if operation.file else self.dirty
                return Volume((*self.nodes, operation.file), self.durable, entering((paths[0], new)), dirty)
            case "link":
                return replace(self, pending=entering((paths[1], inode(paths[0]))))
            case "move" | "replace":
                return replace(self, pending=entering((paths[0], None), (paths[1], inode(paths[0]))))
            case "remove" | "remove_folder":
                return replace(self, pending=entering((paths[0], None)))
            case "sync_files":
                return replace(self, dirty=self.dirty - set(map(inode, paths)))
            case "sync_folders":
                folders = set(map(inode, paths))
                synced = dict(entry for entry in self.pending if entry[0][0] in folders)
                rest = tuple(entry for entry in self.pending if entry[0][0] not in folders)
                return replace(self, durable={**self.durable, **synced}, pending=rest)
        raise NotImplementedError(operation.name)


def _torn(file):
    data, mode, mtime_ns = file
    return data[: len(data) // 2], mode, mtime_ns
