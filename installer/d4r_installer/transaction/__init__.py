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
from d4r_installer.transaction.disk import replace_file
from d4r_installer.transaction.errors import BadPath, Busy, ConcurrentEdit, Damaged, NothingToUndo
from d4r_installer.transaction.executor import apply
from d4r_installer.transaction.folder import GameFolder, missing_backups, open_game, view_game
from d4r_installer.transaction.names import GamePath, game_paths
from d4r_installer.transaction.plan import Outcome, Plan, preview
from d4r_installer.transaction.planners import plan_amend, plan_install, plan_undo, plan_uninstall
from d4r_installer.transaction.records import Change, Entry, FileState, Notes, Receipt
from d4r_installer.transaction.recovery import Recovery
from d4r_installer.transaction.running import refuse_running
from d4r_installer.transaction.state import interrupted, read_receipt
from d4r_installer.transaction.store import known_games
from d4r_installer.transaction.survey import Drift, drift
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
    "Change",
    "ConcurrentEdit",
    "Content",
    "Damaged",
    "Digest",
    "Drift",
    "Entry",
    "FileState",
    "GameFolder",
    "GamePath",
    "Keep",
    "Notes",
    "NothingToUndo",
    "Outcome",
    "Plan",
    "Put",
    "Receipt",
    "Recovery",
    "Remove",
    "Restore",
    "Wanted",
    "Wish",
    "apply",
    "drift",
    "edit",
    "from_bytes",
    "from_file",
    "game_paths",
    "hash_bytes",
    "hash_content",
    "hash_file",
    "hash_files",
    "holds_edits",
    "interrupted",
    "known_games",
    "missing_backups",
    "open_game",
    "parallel",
    "plan_amend",
    "plan_install",
    "plan_undo",
    "plan_uninstall",
    "preview",
    "read_receipt",
    "refuse_running",
    "replace_file",
    "view_game",
]
