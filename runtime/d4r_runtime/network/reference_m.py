"""The transformer block of preset M, on [block][64 tokens][channels]."""

import numpy as np

from d4r_runtime.network.arithmetic import Rules, join_heads, split_heads
from d4r_runtime.network.formats import Array
from d4r_runtime.network.weights import Weights, permuted

EPSILON = 2.0**-13
SCORE_SCALE = 0.017181396484375
SCORE_LIMIT = 0.55615234375
SCORE_LINEAR = 0.92724609375
SCORE_OFFSET = 1.375
MERGE_LIMIT = 6.28125

_BY_QUADRANT = np.arange(64).reshape(2, 4, 2, 4).swapaxes(1, 2).ravel()
_BY_ROW = np.argsort(_BY_QUADRANT)


def transform(rules: Rules, weights: Weights, tokens: Array) -> Array:
    """Attention in each quadrant, then the MLP, each with its residual. The result is not yet e4m3."""
    windows = _normalise(rules, tokens, weights["g1"])[:, _BY_QUADRANT].reshape(-1, 16, tokens.shape[-1])
    attended = _attend(rules, weights, windows).reshape(*tokens.shape[:2], -1)[:, _BY_ROW]
    mixed = rules.product(attended, weights["Wo"], rules.round(tokens + weights["bo"]))
    hidden = rules.product(_normalise(rules, mixed, weights["g2"]), weights["W1"], weights["b1"])
    activated = rules.operand(rules.activate(hidden))
    return rules.product(activated, weights["W2"], rules.round(mixed + weights["b2"]))


def _normalise(rules: Rules, tokens: Array, gain: Array) -> Array:
    stored_order = np.argsort(permuted(np.arange(tokens.shape[-1])))
    total = rules.ordered_sum(rules.round(tokens * tokens).take(stored_order, axis=-1))
    scale = rules.round(1 / np.sqrt(rules.round(total + EPSILON)))
    return rules.operand(tokens * rules.round(scale * gain))


def _attend(rules: Rules, weights: Weights, windows: Array) -> Array:
    queries = split_heads(rules.operand(rules.product(windows, weights["Wq"])))
    values = split_heads(rules.product(windows, weights["Wv"]))
    shares = _softmax(rules, rules.product(queries, queries.swapaxes(2, 3), weights["T"]))
    return join_heads(rules.operand(rules.product(shares, values)))


def _softmax(rules: Rules, scores: Array) -> Array:
    limited = rules.round(scores * SCORE_SCALE).clip(-SCORE_LIMIT, SCORE_LIMIT)
    exponent = rules.round(limited * rules.round(SCORE_LINEAR - limited * limited) + SCORE_OFFSET)
    # The kernels shift this f16's top five mantissa bits into its exponent: a piecewise linear 2^x.
    fraction, whole = np.modf((exponent - 1) * 32)
    powers = (1 + fraction) * np.exp2(whole - 15)
    return rules.round(powers * rules.round(1 / rules.ordered_sum(powers)))
