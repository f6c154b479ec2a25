"""Random NumPy functions give the same values traced as called, and the right derivatives."""

import numpy as np
import scipy.special as sp
from hypothesis import given, settings
from hypothesis import strategies as st

import talweg

SIZE = 40
DATA = np.random.default_rng(0).uniform(0.5, 2, (2, SIZE))
NAMES = {"np": np, "sp": sp, "data": DATA, "matrix": np.outer(*DATA) / SIZE}

# Each form maps vectors of SIZE to another, smoothly almost everywhere, and keeps them moderate.
UNARY = [
    "-{}", "abs({})", "np.sin({})", "np.tanh({})", "np.exp(-{}**2)", "np.log1p({}**2)",
    "np.sqrt(1 + np.square({}))", "sp.erf({})", "sp.expit({})", "sp.log_ndtr({})",
    "sp.gammaln(1 + abs({}))", "np.arctan({})", "np.clip({}, -0.5, 0.7)", "{}[::-1]",
    "np.roll({}, 3)", "np.concatenate([{0}[5:], 2 * {0}[:5]])", "np.append(np.diff({}), 1)",
    "({0} - np.mean({0}))", "(matrix @ {})", "{}.reshape(5, 8).T.ravel()",
    "({}[:, None] * data.T).sum(axis=1)", "np.sum([{0}, {0}**2], axis=0)", "np.asarray({})",
    "abs(1 / (1 + 1j * {}))",
]  # fmt: skip
BINARY = [
    "({} + {})", "({} - {})", "({} * {})", "({} / (1 + {}**2))", "(1.5 + np.sin({})) ** np.cos({})",
    "np.maximum({}, {} + 0.1)", "np.where({} > 0.3, {}, data[1])", "np.hypot({}, {} + 9)",
    "np.logaddexp({}, {})", "(np.dot({}, data[0]) / 40 * {})", "({}[7] * {})",
    "(sum({}) / 40 + {})", "np.vstack([{}, {}]).mean(axis=0)",
]  # fmt: skip


def expressions(leaves):
    def grow(inner):
        unary = st.builds(str.format, st.sampled_from(UNARY), inner)
        return (unary | st.builds(str.format, st.sampled_from(BINARY), inner, inner)).map(
            "({})".format
        )

    return st.recursive(st.sampled_from(leaves), grow, max_leaves=5)


EXAMPLES = settings(max_examples=150, deadline=None, derandomize=True, database=None)


@EXAMPLES
@given(expressions(["p", "data[0]", "(p[3] * data[1])"]))
def test_an_objective_has_the_same_value_and_slope_traced(expression):
    function = eval(f"lambda p: np.sum(data[1] * {expression}) + p[0]", dict(NAMES))
    point, direction = np.random.default_rng(1).normal(size=(2, SIZE))
    result = talweg.minimize(function, point, max_iter=0)
    assert result.evaluation == "traced"
    np.testing.assert_allclose(result.objective, function(result.x), rtol=1e-11, atol=1e-11)
    slope = (function(point + 1e-6 * direction) - function(point - 1e-6 * direction)) / 2e-6
    np.testing.assert_allclose(talweg.grad(function)(point) @ direction, slope, 1e-4, 1e-5)


@EXAMPLES
@given(expressions(["x", "data[0]", "(a * x)", "(x - b)"]))
def test_a_model_has_the_same_values_traced(expression):
    model = eval(f"lambda x, a, b: {expression} + a + b * x", dict(NAMES))
    x = np.linspace(-2, 2, SIZE)
    result = talweg.fit(model, x, DATA[1], [0.7, -0.4], max_iter=0)
    assert result.evaluation == "traced"
    np.testing.assert_allclose(result.objective, np.sum((result.predict(x) - DATA[1]) ** 2), 1e-10)
