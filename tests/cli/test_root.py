"""talweg root: roots to rounding error, and nothing else called one."""

import math

import pytest


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("x^2-2", [math.sqrt(2)]),
        ("x^2=a --fix a=9 x=1", [3, 9]),
        ("x^2 x=1", [0]),
        ("(x-1)^5 x=3", [1]),
        ("atan(x-1) x=60", [1]),
        ("x^3-2*x+2", [-1.7692923542386314]),
        ("x*exp(-x) x=2", [0]),
        ("cbrt(x-1) x=3", [1]),
        ("log(x)-30", [math.exp(30)]),
        ("1e-20*(x-3)", [3]),
        ("tan(x) --bound x=1:4", [math.pi]),
        ("(x-1)^2 --bound x=-2:2.1", [1]),
        ("cos(x)==x --bound x=0:1 --method bisection", [0.7390851332151607]),
        ("-13+x+((5-y)*y-2)*y -29+x+((y+1)*y-14)*y x=0.5 y=-2", [5, 4]),
        ("x/1e9+y*1e9==3 x/1e9-y*1e9==1", [2e9, 1e-9]),
    ],
)
def test_a_root_is_found_to_rounding_error(talweg, arguments, expected):
    result = talweg.json("root", *arguments.split())
    assert result["status"] == "converged"
    found = [entry["value"] for entry in result["parameters"].values()]
    assert found == pytest.approx(expected, rel=1e-14, abs=0)


@pytest.mark.parametrize(
    "arguments",
    [
        "x^2+1e-12 x=1",
        "(x-1)^2+1e-20 x=3",
        "exp(-x)",
        "1/x",
        "tanh(x)-1",
        "tan(x) --bound x=1:2",
        "1/(x-1) --bound x=0:3.3 --xtol 1e-3",
        "floor(x)-1.5 --bound x=0:3",
        "where(x>1,x-1+1e-5,x-1-1e-5) --bound x=0:3",
        "x^2+y^2==1 x+y==3",
    ],
)
def test_a_pole_a_jump_a_near_miss_or_an_underflow_is_no_root(talweg, arguments):
    assert talweg.json("root", *arguments.split())["status"] == "no_root"


@pytest.mark.parametrize(
    "arguments",
    [
        "x-y x-y+1/(1+x^2)",
        "x-y+1 x^2-y^2+2*y",
        "exp(x)-y y",
        "sin(x)-1.0000000001 x=1",
        "sin(x-1.7e9)+1.001 x=1700000005",
        "1/x x=1 --xtol 1e-3",
    ],
)
def test_rounding_far_out_does_not_make_a_root(talweg, arguments):
    assert talweg.json("root", *arguments.split())["status"] == "no_root"


@pytest.mark.parametrize("arguments", ["x-y-1e9 2*x-2*y-2e9 x=3e9", "x^2+y^2-1e12 y-1e6 x=5 y=1"])
def test_a_singular_system_far_out_has_its_root(talweg, arguments):
    assert talweg.json("root", *arguments.split())["status"] == "converged"


def test_newtons_iterates_are_the_textbooks(talweg):
    rows = talweg("root", "x^2 - 2", "x=1", "--trace", "-").stdout.splitlines()[1:5]
    assert [float(row.split(",")[1]) for row in rows] == pytest.approx(
        [1, 3 / 2, 17 / 12, 577 / 408]
    )


def test_newton_without_its_safeguard_diverges_as_in_the_textbook(talweg):
    result = talweg.json("root", "atan(x)", "x=2", "--step", 1)
    assert (result["status"], result["parameters"]["x"]["value"]) == ("diverged", 2)


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ("x+y", "as many equations as unknowns"),
        ("x<1", "inequality"),
        ("x --method brent", "both bounds"),
    ],
)
def test_bad_equations_are_refused(talweg, arguments, says):
    done = talweg("root", *arguments.split())
    assert done.returncode == 2
    assert says in done.stderr


@pytest.mark.parametrize("start", ["u=0", "u=1e-7", "u=1"])
@pytest.mark.parametrize("step", [9e-8, 3e-10, 7e-13])
def test_a_fine_staircase_is_not_taken_for_noise(talweg, start, step):
    assert talweg.json("root", f"floor(u/{step}) - 1.5", start)["status"] == "no_root"
    assert talweg.json("root", f"floor(u/{step}) - 2", start)["status"] == "converged"
