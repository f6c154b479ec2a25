"""talweg grad: values against closed forms, and formulas that mean what the values say."""

import pytest


def test_the_gradient_and_hessian_of_the_banana(talweg):
    result = talweg.json("grad", "(1-x)^2 + 100*(y-x^2)^2", "x=-1.2", "y=1", "--hessian")
    assert result["objective"] == pytest.approx(24.2)
    assert result["gradient"] == pytest.approx({"x": -215.6, "y": -88})
    assert result["hessian"]["x"] == pytest.approx({"x": 1330, "y": 480})
    assert result["hessian_formulas"]["y"] == {"x": "-400*x", "y": "200"}


@pytest.mark.parametrize(
    ("formula", "derivative"),
    [
        ("x^3/3", "x^2"),
        ("x*x*x", "3*x^2"),
        ("x^2/3 + x - x", "2*x/3"),
        ("1/x", "-1/x^2"),
        ("exp(2*x)/2", "exp(2*x)"),
    ],
)
def test_formulas_are_simplified_and_need_no_values(talweg, formula, derivative):
    result = talweg.json("grad", formula)
    assert (result["gradient_formulas"], result["gradient"]) == ({"x": derivative}, {"x": None})


@pytest.mark.parametrize(
    "formula",
    [
        "x^3*sin(y)/3 + exp(-x^2/(2*y^2))",
        "sqrt(x*y)/log(x^2 + 1) - x^y",
        "atan2(y, x)*max(x, y) - 1e-19*(x - y)^-2",
        "(x/7 - y)*(x/7 - y)/(x + x)",
    ],
)
def test_each_formula_evaluates_to_the_value_beside_it(talweg, formula):
    def value_of(text):
        return talweg.json("grad", f"{text} + 0*x*y", "x=0.7", "y=1.9")["objective"]

    result = talweg.json("grad", formula, "x=0.7", "y=1.9", "--hessian")
    for name in "xy":
        assert value_of(result["gradient_formulas"][name]) == pytest.approx(
            result["gradient"][name], rel=1e-12
        )
        assert value_of(result["hessian_formulas"]["x"][name]) == pytest.approx(
            result["hessian"]["x"][name], rel=1e-12
        )


def test_a_point_outside_the_domain_is_not_a_success(talweg):
    assert talweg("grad", "sqrt(x)", "x=-1").returncode == 1
