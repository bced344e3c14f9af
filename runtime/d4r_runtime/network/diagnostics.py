"""The diagnostics that upstream's `D4R_HIP_*` variables ask for after a first evaluation."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from d4r_base.errors import UsageError
from d4r_runtime.network.hip_network import LAUNCHES_PER_ROUND, HipNetwork

_PROFILE_TRIALS = 30


class Mismatch(NamedTuple):
    round: int
    position: int  # in the round
    slot: int  # 0 is the output


def mismatches(hashes: Sequence[Sequence[int]]) -> list[Mismatch]:
    """Where a later round's hashes differ from those of round 0."""
    return [
        Mismatch(*divmod(launch, LAUNCHES_PER_ROUND), slot)
        for launch, row in enumerate(hashes)
        for slot, value in enumerate(row)
        if value != hashes[launch % LAUNCHES_PER_ROUND][slot]
    ]


def requested_diagnostics(network: HipNetwork) -> list[str]:
    """Run what the environment asks for, and return the lines to show. The phase ends where it began."""
    lines = []
    if "D4R_HIP_NODE_PROFILE" in os.environ:
        times = network.node_microseconds(0, _PROFILE_TRIALS)
        for index, (name, time) in enumerate(zip(network.node_names(0), times, strict=True)):
            lines.append(f"node {index} {name}: {time:.1f} us")
        lines.append(f"sum of nodes: {sum(times):.1f} us")
    if rounds := os.environ.get("D4R_HIP_REPEAT_CHECK", "").strip():
        if not rounds.isdecimal() or int(rounds) < 1:
            raise UsageError(
                f"D4R_HIP_REPEAT_CHECK is {rounds!r}.",
                id="usage.repeat-check",
                remedy="Set it to a number of rounds, from 1 up.",
            )
        hashes = network.repeat_hashes(int(rounds))
        found = mismatches(hashes)
        lines += [
            f"mismatch: round {each.round}, position {each.position}, slot {each.slot}" for each in found
        ]
        lines.append(f"repeat check: {len({each[:2] for each in found})} of {len(hashes)} launches differed")
    return lines
