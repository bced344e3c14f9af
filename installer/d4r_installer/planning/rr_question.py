"""The question that a double-clicked installer asks, in the terms of the package at hand."""

from dataclasses import replace
from typing import Any

from d4r_installer.games.model import Chooser
from d4r_installer.planning.options import Options
from d4r_installer.planning.site import Site
from d4r_installer.sources.releases.manifests import RR_TOOLS
from d4r_runtime.kinds import Dialect

_FSR = {"AMD's FSR denoiser (14 MB more to download)": {"rr_backend": "fsr"}}
_RR_ANSWERS: dict[Dialect, dict[str, dict[str, Any]]] = {
    "shim": {"NVIDIA's denoiser": {"rr_backend": "dlss"}, **_FSR, "None": {"rr_backend": "off"}},
    "hip": {
        "None": {"rr_backend": "off"},
        **_FSR,
        "NVIDIA's model D, built on this PC": {"rr_preset": "D", "enable_rr": True},
        "NVIDIA's model E, built on this PC": {"rr_preset": "E", "enable_rr": True},
    },
}


def settle_rr_backend(site: Site, options: Options, choose: Chooser) -> Options:
    """Asked on the first install alone, so that an upgrade keeps the player's choice."""
    if not options.ask_rr_backend or not site.release or site.record.kind:
        return options
    can_build = site.release.find(RR_TOOLS) is not None
    answers = {
        text: way for text, way in _RR_ANSWERS[site.dialect].items() if can_build or "rr_preset" not in way
    }
    answer = choose("Which Ray Reconstruction backend do you want?", list(answers))
    return replace(options, **list(answers.values())[answer])
