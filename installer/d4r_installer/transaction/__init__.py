"""Replaces files in a folder so that a crash leaves them all old or all new.

with open_game(folder) as game:
    apply(plan_install(game, {"dxgi.dll": Put(from_bytes(data), entry=True)}, notes={}))
"""

from d4r_installer.transaction.content import (
    Content,
    Digest,
    from_bytes,
    from_file,
    hash_bytes,
    hash_content,
    hash_file,
    hash_files,
)
from d4r_installer.transaction.damage import is_damaged
from d4r_installer.transaction.disk import replace_file
from d4r_installer.transaction.errors import BadPath, Busy, ConcurrentEdit, Damaged, NoAccess, NothingToUndo
from d4r_installer.transaction.executor import apply
from d4r_installer.transaction.folder import (
    GameFolder,
    file_of,
    missing_backups,
    open_game,
    read_receipt,
    view_game,
)
from d4r_installer.transaction.guards import probe_write, refuse_running
from d4r_installer.transaction.names import GamePath, game_paths
from d4r_installer.transaction.plan import Outcome, Plan, preview
from d4r_installer.transaction.planners import (
    next_undo,
    plan_amend,
    plan_install,
    plan_switch,
    plan_undo,
    plan_uninstall,
)
from d4r_installer.transaction.records import Entry, Receipt
from d4r_installer.transaction.state import interrupted, state_size
from d4r_installer.transaction.store import (
    clean_stores,
    known_games,
    purge_stores,
    store_size,
    stored_games,
)
from d4r_installer.transaction.survey import drift
from d4r_installer.transaction.threads import parallel
from d4r_installer.transaction.wishes import (
    Adopt,
    Keep,
    Put,
    Remove,
    Restore,
    Wanted,
    Wish,
    edit,
    holds_edits,
)

__all__ = [
    "Adopt",
    "BadPath",
    "Busy",
    "ConcurrentEdit",
    "Content",
    "Damaged",
    "Digest",
    "Entry",
    "GameFolder",
    "GamePath",
    "Keep",
    "NoAccess",
    "NothingToUndo",
    "Outcome",
    "Plan",
    "Put",
    "Receipt",
    "Remove",
    "Restore",
    "Wanted",
    "Wish",
    "apply",
    "clean_stores",
    "drift",
    "edit",
    "file_of",
    "from_bytes",
    "from_file",
    "game_paths",
    "hash_bytes",
    "hash_content",
    "hash_file",
    "hash_files",
    "holds_edits",
    "interrupted",
    "is_damaged",
    "known_games",
    "missing_backups",
    "next_undo",
    "open_game",
    "parallel",
    "plan_amend",
    "plan_install",
    "plan_switch",
    "plan_undo",
    "plan_uninstall",
    "preview",
    "probe_write",
    "purge_stores",
    "read_receipt",
    "refuse_running",
    "replace_file",
    "state_size",
    "store_size",
    "stored_games",
    "view_game",
]
