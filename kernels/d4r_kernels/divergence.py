"""Finds instructions that need a whole wave, in places that only some of its lanes may reach.

The compiler does not know that a matrix instruction reads every lane, and can move one into the branch that
uses its result. The simulator runs the source, so only the assembly shows this.
"""

import re
from typing import NamedTuple

_NEEDS_EVERY_LANE = ("v_wmma", "v_dot2c_f32_f16_dpp", "ds_bpermute")
_MASK = "exec_lo"  # the lanes that run
_ONLY_READS = ("s_cmp", "s_bitcmp", "s_cbranch")


class _State(NamedTuple):
    """Before an instruction: the registers that name every lane, whichever way it was reached."""

    place: int
    whole: frozenset[str]


def divergent_instructions(assembly: str) -> list[str]:
    """The lines of a wave32 program that can run with lanes switched off although they need them all."""
    lines = [text for line in assembly.splitlines() if (text := line.partition(";")[0].strip())]
    labels = {line[:-1]: place for place, line in enumerate(lines) if line.endswith(":")}
    kernels = re.findall(r"\.type\s+(\w+),@function", assembly)
    waiting = [_State(labels[name], frozenset({_MASK})) for name in kernels]
    known: dict[int, frozenset[str]] = {}
    while waiting:
        place, whole = waiting.pop()
        if place in known and known[place] <= whole:
            continue
        known[place] = whole = whole & known.get(place, whole)
        name, *operands = lines[place].replace(",", " ").split()
        if name.startswith(("s_branch", "s_cbranch")):
            waiting.append(_State(labels[operands[0]], whole))
        if name not in ("s_branch", "s_endpgm") and not name.startswith(".Lfunc_end"):
            waiting.append(_State(place + 1, _after(name, operands, whole)))
    partial = sorted(place for place, whole in known.items() if _MASK not in whole)
    return [lines[place] for place in partial if lines[place].startswith(_NEEDS_EVERY_LANE)]


def _after(name: str, operands: list[str], whole: frozenset[str]) -> frozenset[str]:
    """Which registers name every lane once this instruction has run."""
    if not operands or name.startswith(_ONLY_READS):
        return whole
    target, *sources = operands
    others = whole - _registers(target)
    if name.startswith("v_cmpx"):
        return others - {_MASK}
    if "saveexec" in name:
        saved = {target} if _MASK in whole else set()
        return (others | saved) - {_MASK}
    if name in ("s_mov_b32", "s_or_b32") and not whole.isdisjoint(sources):
        return others | {target}
    return others


def _registers(operand: str) -> set[str]:
    if span := re.fullmatch(r"s\[(\d+):(\d+)\]", operand):
        return {f"s{number}" for number in range(int(span[1]), int(span[2]) + 1)}
    return {operand}
