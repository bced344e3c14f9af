"""`d4r-run select`: the kernel set that a game would use, once every object in it is known to fit."""

import argparse

from d4r_runtime.game import choose_kernels
from d4r_runtime.gpu.detection import choose_target
from d4r_runtime.tools.console import Reply
from d4r_runtime.tools.options import Options, add_selection_flags
from d4r_runtime.tools.progress_bars import show_progress

configure = add_selection_flags


def act(arguments: argparse.Namespace) -> Reply:
    options = Options.parsed(arguments)
    target = choose_target(options.gfx)
    with show_progress() as progress:
        chosen = choose_kernels(
            options.game_folder, target, options.kernels, options.accuracy, options.fp8, progress
        )
    facts = {name: getattr(chosen, name) for name in ("mode", "fp8", "directory", "origin")}
    return Reply(f"The {chosen}, in {chosen.directory}", {"target": target.name, **facts})
