"""Holds an engine's stages to their reference, a frame at a time and from the same state.

The network is recurrent and the filter is a discrete choice, so two right engines soon drift apart.
Only single steps can be compared closely.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import astuple

import numpy as np

from d4r_runtime.engine.temporal.agreement import Limit, disagreements, results
from d4r_runtime.engine.temporal.engine import Engine
from d4r_runtime.engine.temporal.frames import Frame
from d4r_runtime.engine.temporal.reference.exposure import expose
from d4r_runtime.engine.temporal.reference.input import input_stage
from d4r_runtime.engine.temporal.reference.output import output_stage
from d4r_runtime.network.wiring import OUTPUT, TOKENS

_EXPOSURE_TOLERANCE = 2e-3  # a measured level may be cut to the neighbouring float16


def verify_frames(
    engine: Engine, frames: Iterable[Frame], limits: Mapping[str, Limit]
) -> Iterator[dict[str, str]]:
    """Render on a new engine. For each frame, yield the results that are wrong, and how."""
    layout, network, level = engine.layout, engine.stages.network, 1.0
    for given in frames:
        frame, history = engine.prepared(given), engine.stages.history
        exposure, level = expose(frame, layout.output, level, engine.measures(frame))
        picture = engine.render(given)
        controls = network.read(OUTPUT)
        expected = results(
            input_stage(frame, engine.exposure, history, layout),
            *output_stage(frame, engine.exposure, history, controls, engine.model.tables, layout),
        )
        wrong = disagreements(results(network.read(TOKENS), picture, engine.stages.history), expected, limits)
        factors = zip(astuple(engine.exposure), astuple(exposure), strict=True)
        if not all(math.isclose(*pair, rel_tol=_EXPOSURE_TOLERANCE) for pair in factors):
            wrong["exposure"] = f"{engine.exposure} in place of {exposure}"
        if not np.isfinite(controls).all():
            wrong["controls"] = "values that are not finite"
        yield wrong
