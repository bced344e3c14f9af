"""What the launcher starts the game with: its launch options and its Proton."""

from collections.abc import Iterator

from d4r_installer.checks.finding import Finding, note, ok, problem
from d4r_installer.checks.inspection import Inspection
from d4r_installer.games.launch import proton
from d4r_installer.games.launch.environment import variables_of
from d4r_installer.games.launch.merging import unmet
from d4r_installer.games.launch.needs import Needs, needed_by_files
from d4r_installer.games.launch.options import as_words, gpu_warnings, plan_launch, where_to_set
from d4r_runtime import config
from d4r_runtime.kinds import BOOT_DLL, HOST_SYSTEM


def launch_options(install: Inspection) -> Iterator[Finding]:
    if not _under_proton(install):
        return
    game, needs = install.game, launch_needs(install)
    variables = variables_of(game)
    if variables is None:
        if needs:
            message = f"The game's launch options cannot be read from here. It needs {as_words(needs)}."
            yield note("launch.unknown", message, f"Make sure that they are set {where_to_set(game)}.")
        return
    if missing := unmet(needs, variables):
        yield problem(
            "launch.missing", f"The launch options lack {as_words(missing)}.", _remedy(install, needs)
        )
    for clash in needs.clashes(variables):
        yield problem("launch.conflict", clash, "Take it out of the game's settings in the launcher.")
    for message in gpu_warnings(variables):
        yield note("launch.gpu-variable", message, "Take it out, unless you set it for this game on purpose.")


def proton_version(install: Inspection) -> Iterator[Finding]:
    name = proton.proton_of(install.game) if _under_proton(install) else None
    if name is None:
        return
    version, tested = proton.ge_version(name), proton.ge_version(proton.TESTED)
    if version and tested and version >= tested:
        yield ok("launch.proton", f"The game runs with {name}.")
    else:
        runs_with = name or "the launcher's default"
        message = f"The game runs with {runs_with}; d4r's makers test with {proton.TESTED}."
        yield note(
            "launch.proton", message, f"If DLSS is not offered, choose {proton.TESTED} or newer for it."
        )


def _under_proton(install: Inspection) -> bool:
    return install.kind.system == HOST_SYSTEM == "linux"


def launch_needs(install: Inspection) -> Needs:
    return needed_by_files(
        install.game,
        install.kind,
        boots=install.find(BOOT_DLL) is not None or install.tracks(install.relative(BOOT_DLL)),
        proxy=install.proxy.name if install.proxy and not install.kind.addon else install.proxy_name,
        ini=install.ini,
        optiscaler=config.as_utf8(install.optiscaler_ini or b""),
    )


def _remedy(install: Inspection, needs: Needs) -> str:
    edits = plan_launch(install.game, needs, None).edits
    if edits:
        command = "d4r-install --repair" if install.sets_launch_options else "d4r-install --launch-options"
        return f"Close Steam and run `{command}`, or paste this as the game's launch options: {edits[0].new}"
    return f"Add them {where_to_set(install.game)}."
