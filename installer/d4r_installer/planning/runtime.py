"""The files of our own runtime, as they go into a game."""

import shlex
import sys
from pathlib import Path

import d4r_base
import d4r_kernels
import d4r_runtime
from d4r_base.errors import D4rError
from d4r_base.progress import Progress
from d4r_base.version import __version__
from d4r_installer.planning.options import Options
from d4r_installer.planning.site import Draft, Site
from d4r_installer.sources.releases.suite import Suite
from d4r_installer.transaction import Adopt, Content, Put, from_bytes, from_file
from d4r_kernels.sets import set_folder
from d4r_kernels.targets import MODES, Target
from d4r_runtime.game import own_kernels
from d4r_runtime.kinds import BUNDLED_KERNELS, HOST_SYSTEM, RUNTIME

_GONE = "d4r-run: the Python that installed this runtime is gone. Run d4r-install on this game again."

# Running the folder puts it first on the import path. -B keeps bytecode out of the game.
_SHELL_LAUNCHER = f"""\
#!/bin/sh
python={{python}}
if [ ! -x "$python" ]; then
    echo "{_GONE} It was $python" >&2
    exit 1
fi
exec "$python" -B "$(dirname -- "$(readlink -f -- "$0")")/lib" "$@"
"""

# The interpreter's path is in UTF-8, which cmd reads only under that code page.
_BATCH_LAUNCHER = f"""\
@echo off
setlocal DisableDelayedExpansion
for /f "tokens=2 delims=:." %%c in ('chcp') do set "page=%%c"
chcp 65001 >nul
set "python={{python}}"
chcp %page% >nul
if exist "%python%" goto run
echo {_GONE} 1>&2
exit /b 1
:run
"%python%" -B "%~dp0lib" %*
exit /b %errorlevel%
""".replace("\n", "\r\n")

_START = b"from d4r_runtime.tools.run import main\n\nraise SystemExit(main())\n"


def want_runtime(
    site: Site, suite: Suite | None, target: Target | None, options: Options, draft: Draft, progress: Progress
) -> bool:
    """Returns whether our own kernels are deployed."""
    place = f"{site.prefix}{RUNTIME}/".lower()
    draft.wanted = {path: wish for path, wish in draft.wanted.items() if not path.lower().startswith(place)}
    if not options.runtime:
        return False
    files = runtime_files(suite)
    as_before = site.record.bundled_kernels and site.record.kind is not None
    bundled = options.kernels == "bundled" or not site.kind or (options.kernels is None and as_before)
    if options.kernels == "release" and not site.kind:
        raise D4rError(
            f"--kernels release needs a release, and {site.game.folder} has none. Leave the flag out."
        )
    if bundled and not target:
        raise D4rError(
            "No supported Radeon was found to deploy kernels for. Name the target, as in --gfx gfx1101."
        )
    if bundled and target:
        files |= bundled_kernel_files(target, suite, progress)
    draft.wanted |= {site.prefix + path: Put(content, Adopt.ALWAYS) for path, content in files.items()}
    draft.summary.append(f"Runtime: d4r-suite {__version__}{', with its own kernels' if bundled else ''}")
    return bundled


def runtime_files(suite: Suite | None) -> dict[str, Content]:
    """By package path. A frozen release brings its own programs; from source, this Python runs a copy."""
    if suite:
        files = dict(suite.runtime_files())
    else:
        files = {"lib/__main__.py": from_bytes(_START), **_launcher()}
        for package in (d4r_runtime, d4r_kernels, d4r_base):
            tree = _tree(Path(package.__path__[0]))
            files |= {f"lib/{package.__name__}/{path}": content for path, content in tree.items()}
    return {f"{RUNTIME}/{path}": content for path, content in files.items()}


def bundled_kernel_files(target: Target, suite: Suite | None, progress: Progress) -> dict[str, Content]:
    """Every set of ours for one target, by package path. From source they are built on first need."""
    sets = tuple(f"{set_folder(target, mode, fp8)}/" for mode in MODES for fp8 in (False, True))
    available = suite.kernel_files() if suite else _tree(own_kernels(target, progress))
    files = {
        f"{BUNDLED_KERNELS}/{path}": content for path, content in available.items() if path.startswith(sets)
    }
    if not files:
        raise D4rError(
            f"This d4r-suite release has no kernels for {target.name}. Get one that is built for it."
        )
    return files


def _launcher() -> dict[str, Content]:
    if HOST_SYSTEM == "windows":
        return {
            "d4r-run.bat": from_bytes(
                _BATCH_LAUNCHER.format(python=sys.executable.replace("%", "%%")).encode()
            )
        }
    script = _SHELL_LAUNCHER.format(python=shlex.quote(sys.executable))
    return {"d4r-run": from_bytes(script.encode(errors="surrogateescape"), mode=0o755)}


def _tree(root: Path) -> dict[str, Content]:
    paths = (path for path in sorted(root.rglob("*")) if path.is_file() and path.parent.name != "__pycache__")
    return {path.relative_to(root).as_posix(): from_file(path) for path in paths}
