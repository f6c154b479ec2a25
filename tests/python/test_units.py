"""A change of units changes no answer, for each kind of noise, equations and large systems."""

import numpy as np
import pytest
from pytest import approx

import talweg

T = np.linspace(0.1, 4, 30)
NOISE = np.random.default_rng(0).normal(size=(2, 30))
DECAY = 3 * np.exp(-0.8 * T) * (1 + 0.03 * NOISE[0])
CORRELATION = 0.6 ** np.abs(np.subtract.outer(np.arange(30), np.arange(30)))
EVENTS = np.random.default_rng(1).exponential(1.25, 300)

# Each takes the units of x and of y, and gives a fit of a height `a` and a rate `k`.
FITS = {
    "equations": lambda x, y: talweg.fit("A' = -k*A; A(0) = a; y ~ A", T * x, DECAY * y),
    "errors in x": lambda x, y: talweg.fit(
        "a*exp(-k*x)", (T + 0.02 * NOISE[1]) * x, DECAY * y, sigma_x=0.02 * x
    ),
    "covariance": lambda x, y: talweg.fit(
        "a*exp(-k*x)", T * x, DECAY * y, covariance=0.002 * y * y * CORRELATION
    ),
    "weights": lambda x, y: talweg.fit("a*exp(-k*x)", T * x, DECAY * y, weights="1/fit^2"),
    "events": lambda x, y: talweg.fit(
        f"a*exp(-k*x)/{x * y!r}", EVENTS * x, loss="events", range=(0, 5 * x)
    ),
}


@pytest.mark.parametrize("kind", FITS)
@pytest.mark.parametrize(("x", "y"), [(1e-11, 1e9), (1e12, 1e-12), (1e-7, 1e-10)])
def test_values_and_errors_follow_the_units(kind, x, y):
    plain, scaled = FITS[kind](1.0, 1.0), FITS[kind](x, y)
    assert plain.converged and scaled.converged
    for name, unit in {"a": y, "k": 1 / x}.items():
        assert scaled.values[name] / unit == approx(plain.values[name], 1e-5)
        assert scaled.stderr[name] / unit == approx(plain.stderr[name], 1e-3)


def test_a_large_system_is_solved_in_mixed_units():
    random = np.random.default_rng(0)
    units, row_units = 10.0 ** random.integers(-12, 13, (2, 600))
    truth = random.uniform(0.5, 2, 600)

    def equations(x):
        z = x / units - truth
        return row_units * (3 * z + 0.3 * z**3 - np.roll(z, 1) - np.roll(z, -1))

    result = talweg.root(equations, units * random.lognormal(0, 0.5, 600))
    assert result.converged and result.x / units == approx(truth)


@pytest.mark.parametrize(
    ("response", "errors", "refused"),
    [
        *[
            ("V", "mV", True),
            ("µA", "mA", True),
            ("kg", "g", True),
            ("pA", "fA", True),
            ("m", "%", True),
        ],
        *[("V", "V", False), ("µA", "uA", False), ("%", "%", False), ("min", "SD", False)],
    ],
)
def test_errors_in_another_unit_are_not_taken_unasked(tmp_path, response, errors, refused):
    path = tmp_path / "line.csv"
    header = f"x,y ({response}),sigma ({errors})"
    path.write_text(f"{header}\n1,2,20\n2,4.1,20\n3,6,20\n", encoding="utf-8")
    if refused:
        with pytest.raises(talweg.InputError, match=f"but is in {errors}"):
            talweg.fit("a*x", path)
    result = talweg.fit("a*x", path, sigma="sigma" if refused else None)
    assert result.stderr["a"] == approx(20 / 14**0.5)
