"""`d4r-run layer`: one layer, from one `.npz` case to another."""

import argparse
import math
from dataclasses import replace
from pathlib import Path
from typing import Any

from d4r_base.errors import UsageError
from d4r_runtime.network import reference, single_layer
from d4r_runtime.network.cases import is_our_case, read_case, write_case
from d4r_runtime.network.tolerance import Distance, distance
from d4r_runtime.tools.console import Reply
from d4r_runtime.tools.options import add_flags
from d4r_runtime.tools.outputs import add_overwrite_flag, check_outputs
from d4r_runtime.tools.progress_bars import show_progress
from d4r_runtime.tools.session import open_session


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("case", type=Path, metavar="CASE.npz", help="the layer, its weights and its input")
    parser.add_argument(
        "-o", "--out", type=Path, required=True, metavar="OUT.npz", help="the case with results"
    )
    add_overwrite_flag(parser)
    add_flags(parser)


def act(arguments: argparse.Namespace) -> Reply:
    case, out = read_case(arguments.case), arguments.out
    if out.is_dir() or not out.parent.is_dir():
        raise UsageError(
            f"{out} cannot be written.", id="usage.output", remedy="Name a file in a folder that exists."
        )
    if out.exists() and out.samefile(arguments.case):
        raise UsageError(
            f"{out} is the case itself.", id="output.is-input", remedy="Name another file with -o."
        )
    check_outputs([out], [], lambda path: arguments.overwrite or is_our_case(path))
    layer = case.layer
    with show_progress() as progress, open_session(arguments, progress) as session:
        if device := session.device:
            code = session.code(layer.preset, [layer.name])
            results = single_layer.run_layer(case, device, code.kernels[layer.kernel])
            lines, data = [f"Kernels: {code}"], code.data()
        else:
            results = reference.run_layer(case, "reference")
            lines, data = [], {"mode": "reference"}
        lines.insert(0, f"Ran {layer.preset} {layer.name} with {session.describe()}.")
        data |= session.data()
    write_case(out, replace(case, expected=results))
    distances = {role: distance(expected, results[role]) for role, expected in case.expected.items()}
    lines += [
        f"{role}: error {found.overall:.2g}, worst token {found.worst_token:.2g}, {found.equal:.1%} identical"
        for role, found in distances.items()
    ]
    data |= {"preset": layer.preset, "layer": layer.name, "out": out}
    data["distances"] = {role: distance_data(found) for role, found in distances.items()}
    return Reply("\n".join([*lines, f"Wrote {out}"]), data)


def distance_data(found: Distance) -> dict[str, Any]:
    """JSON has no infinity."""
    return {name: value if math.isfinite(value) else None for name, value in found._asdict().items()}
