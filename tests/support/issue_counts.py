"""Counts the instructions that a workgroup executes, by running the scalar part of its machine code.

Loops and branches in our kernels depend only on constants and on the wave's number, so the vector registers
need no model. The block is taken to lie inside the picture, where no wave skips a store.
"""

import operator
import re
from collections import Counter

from d4r_kernels.codeobject import read_code_object
from support.comgr import Comgr

_ALL_LANES = 0xFFFFFFFF
_MOST_STEPS = 1_000_000

_COMPARISONS = {"eq": operator.eq, "lg": operator.ne} | {
    name: getattr(operator, name) for name in ("lt", "le", "gt", "ge")
}
# These set the condition code to whether the result is not zero.
_LOGIC = {
    "s_and_b32": operator.and_,
    "s_or_b32": operator.or_,
    "s_xor_b32": operator.xor,
    "s_and_not1_b32": lambda a, b: a & ~b,
    "s_lshl_b32": lambda a, b: a << b % 32,
    "s_lshr_b32": lambda a, b: a >> b % 32,
    "s_bfe_u32": lambda a, field: a >> field % 32 & (1 << (field >> 16)) - 1,
}
# These set it to the carry, or to something that no branch of ours reads.
_SUMS = {
    "s_add_i32": operator.add,
    "s_add_u32": operator.add,
    "s_addk_i32": operator.add,
    "s_sub_i32": operator.sub,
    "s_min_u32": min,
}
# These leave it alone.
_MOVES = {"s_mov_b32": int, "s_movk_i32": int, "s_mul_i32": operator.mul, "s_mulk_i32": operator.mul}
_WITHOUT_EFFECT = ("s_wait", "s_delay", "s_nop", "s_barrier", "s_clause", "s_set", "s_sendmsg", "v_nop")


class _Wave:
    """The scalar registers. One that is missing holds a value that no branch may depend on."""

    def __init__(self, number):
        self.number = number
        # The workgroup's number is in some of these, and this is the first workgroup.
        self.known = dict.fromkeys([*_registers("s[0:15]"), "ttmp7", "ttmp9"], 0)

    def value(self, operand):
        if operand == "exec_lo":
            return _ALL_LANES
        if re.fullmatch(r"-?\d+|0x\w+", operand):
            return int(operand, 0) & _ALL_LANES
        words = [self.known.get(name) for name in _registers(operand)]
        if None in words or not words:
            return None
        return sum(word << 32 * place for place, word in enumerate(words))

    def set(self, operand, value):
        for place, name in enumerate(_registers(operand)):
            self.known[name] = None if value is None else value >> 32 * place & _ALL_LANES

    def takes(self, branch):
        """Whether this branch is taken."""
        if branch in ("s_branch", "s_cbranch_execnz", "s_cbranch_execz"):
            return branch != "s_cbranch_execz"
        tested = self.known.get("scc" if "scc" in branch else "vcc_lo")
        if tested is None:
            raise ValueError(f"{branch} depends on a value that is not modelled")
        return bool(tested) == branch.endswith(("1", "nz"))

    def execute(self, name, operands):
        name = name.replace("_co_", "_")
        if name.startswith(_WITHOUT_EFFECT):
            return
        if name == "v_readfirstlane_b32":
            self.set(operands[0], self.number)
        elif name.startswith("v_"):
            self.set(operands[0], None)
        elif name.startswith("s_load"):
            self.set(operands[0], 0)
        elif name.startswith(("s_cmp_", "s_cmpk_", "s_bitcmp")):
            self.known["scc"] = self._compare(name, *map(self.value, operands))
        elif name.startswith("s_"):
            self.set(operands[0], self._compute(name, operands))

    def _compare(self, name, a, b):
        if a is None or b is None:
            return None
        if name.startswith("s_bitcmp"):
            return a >> b & 1 == name.startswith("s_bitcmp1")
        *_, relation, kind = name.split("_")
        if kind == "i32":
            a, b = a ^ 1 << 31, b ^ 1 << 31
        return _COMPARISONS[relation](a, b)

    def _compute(self, name, operands):
        sources = [self.value(operand) for operand in operands[1:]]
        if name in ("s_movk_i32", "s_addk_i32", "s_mulk_i32"):
            immediate = (sources[0] & 0xFFFF ^ 0x8000) - 0x8000
            sources = [immediate] if name == "s_movk_i32" else [self.value(operands[0]), immediate]
        carry = self.known.get("scc")
        if name.startswith("s_cselect"):
            return None if carry is None else sources[not carry]
        if name in ("s_mov_b64", "s_add_nc_u64"):
            return None if None in sources else sum(sources)
        if name in _MOVES:
            return None if None in sources else _MOVES[name](*sources)
        if not name.startswith(("s_mul", "s_getpc", "s_brev", "s_sext", "s_pack")):
            self.known["scc"] = None
        if None in sources:
            return None
        if name in _LOGIC:
            self.known["scc"] = _LOGIC[name](*sources) & _ALL_LANES != 0
            return _LOGIC[name](*sources)
        if name == "s_addc_u32" and carry is not None:
            return sum(sources) + carry
        if name in _SUMS:
            self.known["scc"] = _SUMS[name](*sources) > _ALL_LANES
            return _SUMS[name](*sources)
        return None


def _registers(operand):
    if span := re.fullmatch(r"s\[(\d+):(\d+)\]", operand):
        return [f"s{number}" for number in range(int(span[1]), int(span[2]) + 1)]
    return [operand] if re.fullmatch(r"(s|ttmp)\d+|vcc_lo", operand) else []


def executed(rocm, data, kernel):
    """How often all the waves of one workgroup execute each instruction, by its name."""
    listing = Comgr(rocm, data).instructions(kernel)
    program = [text.replace(",", " ").split() for text in listing.values()]
    addresses = list(listing)
    places = {address: place for place, address in enumerate(addresses)}
    counts = Counter()
    for number in range(read_code_object(data, kernel).integer("d4r_block_z")):
        wave, place = _Wave(number), 0
        for _ in range(_MOST_STEPS):
            name, *operands = program[place]
            counts[name] += 1
            place += 1
            if name == "s_endpgm":
                break
            if not name.startswith(("s_branch", "s_cbranch")):
                wave.execute(name, operands)
            elif wave.takes(name):
                words = (int(operands[0]) ^ 0x8000) - 0x8000
                place = places[addresses[place - 1] + 4 + 4 * words]
        else:
            raise ValueError(f"{kernel} does not end")
    return counts


def by_unit(counts):
    """The counts that decide a layer's cost. `vector` leaves out the matrix instructions."""

    def total(*prefixes):
        return sum(count for name, count in counts.items() if name.startswith(prefixes))

    return Counter(
        matrix=total("v_wmma"),
        vector=total("v_") - total("v_wmma"),
        permutes=total("ds_bpermute"),
        loads=total("global_load", "buffer_load"),
        lds=total("ds_load", "ds_store"),
    )
