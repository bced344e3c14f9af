"""What the launcher starts the game with: its launch options and its Proton."""

from collections.abc import Iterator

from d4r_installer.checks.findings import Finding, finding
from d4r_installer.games.launch import proton
from d4r_installer.games.launch.environment import variables_of
from d4r_installer.games.launch.merging import unmet
from d4r_installer.games.launch.options import as_words, gpu_warnings, plan_launch, where_to_set
from d4r_installer.installation import Installation
from d4r_runtime.kinds import HOST_SYSTEM


def launch_options(have: Installation) -> Iterator[Finding]:
    """They hold what the release needs, and nothing that works against it."""
    game, needs = have.game, have.launch_needs
    variables = variables_of(game) if _under_proton(have) else {}
    if variables is None and needs:
        message = f"The game's launch options cannot be read from here. It needs {as_words(needs)}."
        yield finding("launch.unknown", message, remedy=f"Make sure that they are set {where_to_set(game)}.")
    elif missing := unmet(needs, variables or {}):
        yield finding("launch.missing", f"The launch options lack {as_words(missing)}.", remedy=_remedy(have))
    yield from conflicts(have)


def conflicts(have: Installation) -> Iterator[Finding]:
    """The launch options that work against d4r. We never take one out."""
    variables = (variables_of(have.game) if _under_proton(have) else None) or {}
    for clash in have.launch_needs.clashes(variables):
        yield finding("launch.conflict", clash)
    for message in gpu_warnings(variables):
        yield finding("launch.gpu-variable", message)


def proton_version(have: Installation) -> Iterator[Finding]:
    """Whether it is as new as the one that d4r's makers test with."""
    name = proton.proton_of(have.game) if _under_proton(have) else None
    if name is None:
        return
    version, tested = proton.ge_version(name), proton.ge_version(proton.TESTED)
    if version and tested and version >= tested:
        yield finding("launch.proton", f"The game runs with {name}.", mild=True)
    else:
        runs_with = name or "the launcher's default"
        message = f"The game runs with {runs_with}; d4r's makers test with {proton.TESTED}."
        remedy = f"If DLSS is not offered, choose {proton.TESTED} or newer for it."
        yield finding("launch.proton", message, remedy=remedy)


def _under_proton(have: Installation) -> bool:
    return have.kind.system == HOST_SYSTEM == "linux"


def _remedy(have: Installation) -> str:
    edits = plan_launch(have.game, have.launch_needs, None).edits
    if edits:
        flag = "--repair" if have.managed and have.choices.launch_options else "--launch-options"
        return f"Close Steam and run `d4r-install {flag}`, or paste these launch options: {edits[0].new}"
    return f"Add them {where_to_set(have.game)}."
