"""The transformer block of preset K, on [block][64 tokens][channels]."""

import numpy as np

from d4r_runtime.network.arithmetic import Rules, join_heads, split_heads
from d4r_runtime.network.formats import Array
from d4r_runtime.network.weights import Weights

SCORE_LIMIT = 21.640625
SCORE_CUBIC = -0.0007119178771972656
SCORE_OFFSET = -5.05078125


def transform(rules: Rules, weights: Weights, tokens: Array) -> Array:
    """Attention, then the MLP, each with its residual."""
    attended = _attend(rules, weights, _normalise(rules, tokens, weights["g1"]))
    if rules.arithmetic == "accuracy" and rules.layer.name in ("enc0", "dec0"):
        mixed = rules.product(attended, weights["Wo"], rules.round(tokens + weights["bo"]))
    else:
        mixed = rules.round(rules.product(attended, weights["Wo"], weights["bo"]) + tokens)
    hidden = rules.product(rules.round(mixed * weights["g2"]), weights["W1"], weights["b1"])
    return rules.product(rules.activate(hidden), weights["W2"], rules.round(mixed + weights["b2"]))


def _normalise(rules: Rules, tokens: Array, gain: Array) -> Array:
    """Divides by the Euclidean length. There is no epsilon, so a zero token gives NaN."""
    squares = rules.round(tokens * tokens)
    total = rules.ordered_sum(squares) if rules.is_strict else rules.plain_sum(squares)
    return rules.round(tokens * rules.round(rules.round(1 / np.sqrt(total)) * gain))


def _attend(rules: Rules, weights: Weights, tokens: Array) -> Array:
    def project(tensor: str) -> Array:
        return split_heads(rules.product(tokens, weights[tensor]))

    shares = weights["T"]
    if rules.layer.scored:
        shares = _softmax(rules, rules.product(project("Wq"), project("Wk").swapaxes(2, 3), weights["T"]))
    return join_heads(rules.product(shares, project("Wv")))


def _softmax(rules: Rules, scores: Array) -> Array:
    """A cubic flattens the scores towards their limit, so no maximum need be subtracted."""
    limited = scores.clip(-SCORE_LIMIT, SCORE_LIMIT)
    flattening = rules.round(rules.round(limited * limited) * SCORE_CUBIC + 1)
    powers = rules.round(np.exp2(rules.round(limited * flattening + SCORE_OFFSET)))
    total = rules.ordered_sum(powers) if rules.arithmetic == "accuracy" else rules.plain_sum(powers)
    return rules.round(powers * rules.round(1 / total))
