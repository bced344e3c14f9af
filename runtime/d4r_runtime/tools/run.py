"""`d4r-run`. Each tool is a module with `configure` and `act`, and only the one that is named is imported."""

import importlib
import sys
from collections.abc import Sequence

from d4r_base.version import __version__
from d4r_runtime.tools import console

TOOLS = {
    "selftest": "check that the GPU, HIP and the kernels give right results",
    "replay": "run a game's frames through the engine",
    "compare": "measure how two sets, modes or back ends differ",
    "upscale": "enlarge a still picture with our open model",
    "bench": "time the network and its layers",
    "select": "show the kernel set that would run",
    "tune": "find each layer's fastest variant on this GPU",
    "layer": "run one layer on a saved case",
}


def main(argv: Sequence[str] | None = None) -> int:
    console.use_one_blas_thread()
    words = sys.argv[1:] if argv is None else argv
    named = next((word for word in words if not word.startswith("-")), None)
    parser = console.Parser(prog="d4r-run", description="Select, check and run d4r's network kernels.")
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    tools = parser.add_subparsers(dest="tool", metavar="TOOL", required=True)
    for name, summary in TOOLS.items():
        subparser = tools.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if name == named:
            module = importlib.import_module(f"{__package__}.{name}")
            module.configure(subparser)
            subparser.set_defaults(act=module.act)
    return console.run(parser, lambda arguments: arguments.act(arguments), words)
