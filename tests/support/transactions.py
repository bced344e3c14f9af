"""One call for each kind of transaction, on files given as plain bytes."""

from d4r_base.progress import silent
from d4r_installer import transaction
from d4r_installer.transaction.disk import local_disk
from d4r_installer.transaction.store import default_root
from support.pe import pe_file


def dll(text):
    """A whole PE image, as a game's patch would bring."""
    return pe_file(dll=True, tail=text)


def puts(files, **flags):
    """Bytes become a `Put`, with dxgi.dll as the entry file. Any other wish passes through."""
    return {
        name: transaction.Put(transaction.from_bytes(wish), entry=name == "dxgi.dll", **flags)
        if isinstance(wish, bytes)
        else wish
        for name, wish in files.items()
    }


def transact(folder, planner, *arguments, store=None, disk=None, progress=silent):
    with transaction.open_game(folder, store, disk=disk) as game:
        return transaction.apply(planner(game, *arguments), progress)


def install(folder, files, notes=None, **options):
    return transact(folder, transaction.plan_install, puts(files), notes or {}, **options)


def amend(folder, files, notes=None, **options):
    return transact(folder, transaction.plan_amend, puts(files), notes, **options)


def switch(folder, off, **options):
    return transact(folder, transaction.plan_switch, off, **options)


def undo(folder, merge=None, **options):
    return transact(folder, transaction.plan_undo, merge, **options)


def uninstall(folder, **options):
    return transact(folder, transaction.plan_uninstall, **options)


def recover(folder, store=None, disk=None):
    with transaction.open_game(folder, store, disk=disk) as game:
        return game.recovered


def stored(root=None):
    """The bytes of every backup."""
    return {path.read_bytes() for path in (root or default_root()).glob("blobs/*")}


def carried(folder):
    """The bytes of every backup that travels with a game."""
    return {path.read_bytes() for path in folder.glob(".d4r/backups/*")}


class HookedDisk:
    """The real disk, with `hook(operation, *arguments)` called ahead of every operation."""

    def __init__(self, hook):
        self._hook, self._disk = hook, local_disk()

    def __getattr__(self, operation):
        def hooked(*arguments):
            self._hook(operation, *arguments)
            return getattr(self._disk, operation)(*arguments)

        return hooked
