"""talweg minimize, maximize and compare: answers, verdicts, and the textbook's iterates."""

import csv
import math
import random
import re
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import linprog

sys.path.append(str(Path(__file__).parent))
from hs_problems import HS
from mgh_problems import MGH

BANANA = "(1-x)^2 + 100*(y-x^2)^2"
PUBLISHED = MGH + HS


def values(result):
    return {name: entry["value"] for name, entry in result["parameters"].items()}


def codes(result):
    return {warning["code"] for warning in result["warnings"]}


def linear(coefficients):
    return "(" + " + ".join(f"{float(c)!r}*x{i}" for i, c in enumerate(coefficients)) + ")"


@pytest.fixture
def line_data(tmp_path):
    rng = np.random.default_rng(0)
    x = np.linspace(100, 300, 200)
    y = 0.5 * x - 20 + rng.normal(size=x.size)
    np.savetxt(tmp_path / "line.csv", np.c_[x, y], delimiter=",", header="x,y", comments="")
    return tmp_path / "line.csv", x, y


def test_the_published_problems_end_at_a_published_minimum(talweg):
    for problem in PUBLISHED:
        result = talweg.json("minimize", *problem.arguments())
        assert result["status"] == "converged", problem.name
        assert problem.is_published(result["objective"]), problem.name


def test_the_interior_point_method_solves_the_published_constrained_problems(talweg):
    for problem in (each for each in HS if each.constraints):
        result = talweg.json("minimize", *problem.arguments(), "--method", "interior-point")
        assert result["status"] == "converged", problem.name
        assert problem.is_published(result["objective"]), problem.name


@pytest.mark.parametrize("unit", [1e-12, 1, 1e12, 1e30])
def test_a_saddle_is_left_whatever_the_units_and_offset(talweg, unit):
    formula = f"(u/1e7)^2 - (v/{unit})^2 + (v/{unit})^4 + 1000"
    result = talweg.json("minimize", formula, "u=0", "v=0")
    assert result["status"] == "converged"
    assert abs(values(result)["v"]) == pytest.approx(unit / math.sqrt(2), rel=1e-6, abs=0)


@pytest.mark.parametrize("start", [6.455569628243901e-07, 7e-7, 8e-7, 12e-7, -5e-7])
def test_a_tail_below_rounding_is_descended_or_called_flat(talweg, start):
    formula = "1e-08*(-exp(-((u/1e-07) - 1)^2 - 3*((v/1e-10) + 1)^2) + 1000)"
    result = talweg.json("minimize", formula, f"u={start}", "v=0")
    if result["status"] != "flat":
        assert result["status"] == "converged"
        assert values(result) == pytest.approx({"u": 1e-7, "v": -1e-10}, rel=1e-6, abs=0)


def test_an_inflection_at_zero_in_large_units_is_no_minimum(talweg):
    result = talweg.json("minimize", "(u/1e12)^3 + v^2 + 1000", "u=0", "v=0")
    assert result["status"] in ("flat", "unbounded")


def test_an_inflection_on_a_constraint_is_no_minimum_where_rounding_hides_the_slope(talweg):
    words = ["sin(u+v)-u", "u=-2.95", "v=3.16", "--subject-to", "v*(u-1.33)<=0"]
    assert talweg.json("minimize", *words)["status"] == "unbounded"


def test_a_large_concave_objective_ends_on_its_constraint(talweg):
    weights = range(1, 41)
    formula = "-(" + " + ".join(f"{k}*x{k}^2" for k in weights) + ")"
    limit = " + ".join(f"x{k}^4" for k in weights) + " <= 1"
    result = talweg.json(
        "minimize", formula, *(f"x{k}=0.1" for k in weights), "--subject-to", limit
    )
    assert result["status"] == "converged"
    assert result["objective"] == pytest.approx(-math.hypot(*weights), rel=1e-9)


@pytest.mark.parametrize("factor", [1e-15, 1e15])
def test_other_units_leave_the_answer(talweg, factor):
    draw = random.Random(1)
    for problem in PUBLISHED:
        units = [draw.choice([1e-9, 1, 1e9]) for _ in problem.start]

        def converted(text, units=units):
            return re.sub(r"x(\d+)", lambda name: f"({name[0]}/{units[int(name[1]) - 1]})", text)

        rescaled = problem._replace(
            formula=f"{factor}*({converted(problem.formula)})",
            start=[x * unit for x, unit in zip(problem.start, units, strict=True)],
            constraints=[converted(text) for text in problem.constraints],
            bounds=[
                [None if end is None else end * unit for end in ends]
                for ends, unit in zip(problem.bounds, units, strict=False)
            ],
        )
        result = talweg.json("minimize", *rescaled.arguments())
        assert result["status"] == "converged", problem.name
        assert problem.is_published(result["objective"] / factor), problem.name


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ("x^3 x=1", "unbounded"),
        ("(x-1)^3+5+y^2 x=2 y=1", "unbounded"),
        ("x^3-3*x*y^2", "unbounded"),
        ("(y-x^2)*(y-2*x^2)", "unbounded"),
        ("-log(x)", "unbounded"),
        ("sin(x^2+1)+x-x^2 x=0.59", "unbounded"),
        ("-1/x^2 x=1", "unbounded"),
        ("log(abs(x-1)) x=3", "unbounded"),
        ("(x-y)^2+x", "unbounded"),
        ("x+y^2 y=1 --method nelder-mead", "unbounded"),
        ("-x-y --subject-to x-y<=1", "unbounded"),
        ("-x --subject-to y==x^2", "unbounded"),
        ("exp(-x)", "flat"),
        ("1+exp(-x)+y^2", "flat"),
        ("1/x x=1", "flat"),
        ("-exp(-(x-50)^2)", "flat"),
        ("-exp(-(x-50)^2) --method gd --step 0.1 --gtol 1e-6", "flat"),
        ("(1e4*x*y-1)^2+(exp(-x)+exp(-y)-1.0001)^2 x=0 y=100", "flat"),
        ("x^2-y^2+y^4 x=1 --method gd --step 0.1", "stalled"),
        ("x^2 x=1 --method momentum --step 5", "diverged"),
        ("x --subject-to x^2+y^2<=1 --subject-to x+y>=3", "infeasible"),
        ("x^2 --subject-to x>=2 --bound x=:1", "infeasible"),
        ("log(x) x=-1", "not_finite"),
        ("sqrt(x+y)+x^2+y^2 x=1 y=2", "stalled"),
        (f"'{BANANA}' x=-1.2 y=1 --method bfgs --max-iter 3", "iteration_limit"),
    ],
)
def test_what_is_not_a_minimum_gets_its_own_status(talweg, arguments, status):
    done = talweg("minimize", *shlex.split(arguments), "--json")
    assert done.returncode == 1
    assert f'"status": "{status}"' in done.stdout


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("x^4 x=1", {"x": 0}),
        ("x^2-2*x+1", {"x": 1}),
        ("x^2-1e25*x", {"x": 5e24}),
        ("-exp(-(x-20)^2)", {"x": 20}),
        ("(x-1)^2+cos(y) x=1e-30 y=1e-30", {"x": 1, "y": math.pi}),
        ("-sqrt(x)+x --bound x=0:", {"x": 0.25}),
        ("-x*y --bound x=0:1 --bound y=0:1", {"x": 1, "y": 1}),
        (
            "(a-1)^2+(b-c)^2+d --tie b=2*a --fix d=3 --bound c=:1",
            {"a": 0.6, "b": 1.2, "c": 1, "d": 3},
        ),
        ("10*abs(y-x^2)+abs(1-x) x=-1.2 y=1", {"x": 1, "y": 1}),
        ("abs(x-y)+0.01*(x+y-3)^2 x=5 --method bfgs", {"x": 1.5, "y": 1.5}),
        ("max(x^4+y^2,(2-x)^2+(2-y)^2,2*exp(y-x)) x=2 y=2", {"x": 1, "y": 1}),
        ("(x-2)^2+(y-1)^2 --penalty 100*sqrt(max(0,x+y-1)^2+max(0,-y)^2)", {"x": 1, "y": 0}),
        ("where(x>1,2*(x-1),1-x)+(y-x)^2 x=4", {"x": 1, "y": 1}),
        ("(x-2)^2+(y-0.2)^2 --subject-to abs(x)+abs(y)<=1", {"x": 1, "y": 0}),
        ("log(1+(x-3)^2) x=1 --bound x=-2:2 --subject-to sin(x)<=1", {"x": 2}),
        ("x+y --subject-to x^2+y^2==2", {"x": -1, "y": -1}),
        ("x+y --subject-to x^2+y^2<=2 --method bfgs", {"x": -1, "y": -1}),
        ("x^2+y^2 --subject-to x+y==1 --subject-to 2*x+2*y==2", {"x": 0.5, "y": 0.5}),
        ("-x*y --subject-to 0<=x<=y<=2", {"x": 2, "y": 2}),
        ("(1/a-0.002)^2 a=1e12 --subject-to a^2+a==3080", {"a": 55}),
        ("a a=1e12 --subject-to a^2+a>=3080 --bound a=0:", {"a": 55}),
    ],
)
def test_awkward_minima_are_found_to_full_accuracy(talweg, arguments, expected):
    result = talweg.json("minimize", *arguments.split())
    assert result["status"] == "converged"
    assert values(result) == pytest.approx(expected, rel=1e-11, abs=1e-11)
    assert "undetermined" not in codes(result)


def test_a_kink_with_no_slope_on_one_side_is_met_to_the_rounding_of_the_objective(talweg):
    result = talweg.json("minimize", "exp(exp(abs(x) + x)) + 0.1*x^2")
    assert result["status"] == "converged"
    assert result["objective"] == pytest.approx(math.e, rel=1e-15)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("max(0,3*x)+(y+1.5)*(y-3)+0.1*x^2 x=1", {"x": 0, "y": 0.75}),
        ("y-z+abs(y)+0.1*(y^2+z^2) y=0 z=1", {"y": 0, "z": 5}),
        ("x+y --subject-to x^2+y^2<=1 --subject-to x>=1", {"x": 1, "y": 0}),
        ("(x-2)^2+y --subject-to (x-1)^2+(y-3)^2<=0", {"x": 1, "y": 3}),
    ],
)
def test_minima_on_one_sided_kinks_and_degenerate_constraints_are_found(
    talweg, arguments, expected
):
    result = talweg.json("minimize", *arguments.split())
    assert result["status"] == "converged"
    assert values(result) == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize(
    ("arguments", "wrong"),
    [
        ("x+exp(exp(x)) x=1 --subject-to exp(abs(x))>=0.7", "converged"),
        (
            "(w-1.85)*(u-0.21)+0.1*(u^2+v^2+w^2) u=0.72 v=-2.07 w=1"
            " --subject-to exp(v)>=0 --subject-to v+w>=-0.86",
            "converged",
        ),
        ("exp(max(0,x+2))+x*abs(y) x=1 --bound y=0:0", "unbounded"),
        ("(x*(x+0.54))^2 x=1 --subject-to where(abs(x-2)>1,x,x+2)>=1", "unbounded"),
    ],
)
def test_neither_overflow_nor_a_rounded_kink_decides_the_verdict(talweg, arguments, wrong):
    assert talweg.json("minimize", *arguments.split())["status"] != wrong


def test_a_cusp_has_no_multiplier(talweg):
    words = ["(x-2)^2 + y^2", "--subject-to", "y <= (1-x)^3", "--bound", "y=0:"]
    result = talweg.json("minimize", *words)
    assert values(result) == pytest.approx({"x": 1, "y": 0}, abs=1e-7)
    assert result["constraints"][0]["multiplier"] is None
    assert "no multiplier exists" in talweg("minimize", *words).stdout


@pytest.mark.parametrize(
    "arguments",
    [
        "x^2 x=104.8 --subject-to sin(exp(x))>=1.5",
        "x^2 x=1e12 --subject-to x^2+1==0",
        "abs(x)+y^2 x=-2 y=1 --subject-to abs(where(x>1,y,x-3))<=0.5",
        "abs(x-y)+1/(1+x^2) x=1 y=3",
    ],
)
def test_a_broken_constraint_or_an_endless_ridge_is_not_converged(talweg, arguments):
    result = talweg.json("minimize", *arguments.split())
    met = all(state["violation"] < 1e-9 for state in result.get("constraints", []))
    assert result["status"] != "converged" or ("constraints" in result and met)


@pytest.mark.parametrize("formula", ["(a*b-6)^2", "(x^2+y^2-1)^2", "max(0,1-x)+(y-1)^2"])
def test_a_minimum_that_is_one_of_many_says_so(talweg, formula):
    result = talweg.json("minimize", formula)
    assert (result["status"], codes(result)) == ("converged", {"undetermined"})
    assert result["objective"] < 1e-25


@pytest.mark.parametrize("method", ["gd", "momentum", "nesterov", "adam"])
def test_fixed_steps_are_the_textbooks(talweg, tmp_path, method):
    trace = tmp_path / "trace.csv"
    options = ["--method", method, "--step", 0.05, "--max-iter", 30, "--trace", trace]
    result = talweg.json("minimize", "x^2 + 5*y^2", "x=1", "y=2", *options)
    x, velocity, squares = np.array([1.0, 2.0]), np.zeros(2), np.zeros(2)
    for k, row in enumerate(csv.DictReader(trace.read_text().splitlines()), 1):
        assert [float(row["x"]), float(row["y"])] == pytest.approx(x, rel=1e-10)
        assert float(row["gradient_norm"]) == pytest.approx(np.linalg.norm([2, 10] * x), rel=1e-10)
        gradient = [2, 10] * (x + 0.9 * velocity if method == "nesterov" else x)
        if method == "adam":
            velocity, squares = (
                0.9 * velocity + 0.1 * gradient,
                0.999 * squares + 1e-3 * gradient**2,
            )
            x = x - 0.05 * velocity / (1 - 0.9**k) / (np.sqrt(squares / (1 - 0.999**k)) + 1e-8)
        else:
            velocity = (0 if method == "gd" else 0.9) * velocity - 0.05 * gradient
            x = x + velocity
    assert (k, result["iterations"], result["status"]) == (31, 30, "iteration_limit")


@pytest.mark.parametrize(("rule", "iterations"), [("gtol", 35), ("xtol", 25), ("ftol", 15)])
def test_each_textbook_rule_stops_at_the_first_iterate_that_meets_it(talweg, rule, iterations):
    # x is 0.8^k, so the gradient is 2·0.8^k, the step 0.2·0.8^(k-1) and the fall 0.36·0.64^(k-1).
    result = talweg.json("minimize", "x^2", "x=1", "--step", 0.1, f"--{rule}", 1e-3)
    assert (result["status"], result["iterations"]) == ("converged", iterations)
    assert rule in result["message"]


def test_newton_solves_a_quadratic_in_one_step(talweg):
    result = talweg.json("minimize", "3*x^2 + x*y + y^2 - 7*x", "x=50", "--method", "newton")
    assert (result["status"], result["iterations"]) == ("converged", 1)


def test_a_multiplier_is_the_rate_at_which_the_optimum_follows_the_right_side(talweg):
    limits = ["x <= 4", "2*y <= 12", "-3*x - 2*y >= -18"]
    options = [word for limit in limits for word in ("--subject-to", limit)]
    result = talweg.json("maximize", "3*x + 5*y", *options)
    assert result["objective"] == pytest.approx(36)
    assert [c["multiplier"] for c in result["constraints"]] == pytest.approx([0, 1.5, -1])
    assert [c["active"] for c in result["constraints"]] == [False, True, True]


@pytest.mark.parametrize("seed", range(10))
def test_least_absolute_and_minimax_fits_match_linear_programming(talweg, seed):
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(12, 4)), rng.normal(size=12)
    terms = [f"abs({linear(row)} - {target})" for row, target in zip(a, b, strict=True)]
    for formula, slack in (
        (" + ".join(terms), np.eye(12)),
        (f"max({','.join(terms)})", np.ones((12, 1))),
    ):
        cost = np.r_[np.zeros(4), np.ones(slack.shape[1])]
        exact = linprog(
            cost, np.block([[a, -slack], [-a, -slack]]), np.r_[b, -b], bounds=(None, None)
        )
        result = talweg.json("minimize", formula)
        assert result["objective"] == pytest.approx(exact.fun, rel=1e-10)


def test_a_global_search_lists_the_distinct_minima_whatever_the_threads(talweg):
    words = [
        "minimize",
        "(x^2+y-11)^2 + (x+y^2-7)^2",
        "--global",
        "--bound",
        "x=-5:5",
        "--bound",
        "y=-5:5",
    ]
    result = talweg.json(*words)
    found = sorted(minimum["parameters"]["x"] for minimum in result["minima"])
    assert found == pytest.approx([-3.779310, -2.805118, 3, 3.584428], abs=1e-6)
    assert talweg.json(*words, "--threads", 1) == result


@pytest.mark.parametrize("search", ["--global", "--method=de", "--method=grid"])
def test_each_global_method_finds_the_lowest_of_many_minima(talweg, search):
    rastrigin = "(x-1)^2 + (y+2)^2 + 20 - 10*cos(2*pi*x) - 10*cos(2*pi*y)"
    result = talweg.json("minimize", rastrigin, search, "--bound", "x=-5:6", "--bound", "y=-7:5")
    assert values(result) == pytest.approx({"x": 1, "y": -2}, abs=1e-8)


def test_a_grid_search_writes_its_whole_surface(talweg, tmp_path):
    bounds = ["--bound", "x=0:2", "--bound", "y=10:30"]
    talweg.json(
        "maximize", "x + y", "--method", "grid", "--grid", 3, *bounds, "--out", tmp_path / "s.csv"
    )
    surface = np.loadtxt(tmp_path / "s.csv", delimiter=",", skiprows=1)
    assert surface.tolist() == [[x, y, x + y] for x in (0, 1, 2) for y in (10, 20, 30)]


def test_a_log_likelihood_gets_errors_from_its_hessian(talweg, line_data):
    path, _, y = line_data
    result = talweg.json(
        "maximize", "sum(-log(s) - (y-m)^2/(2*s^2))", "--data", path, "--derive", "v=s^2"
    )
    assert values(result) == pytest.approx({"m": y.mean(), "s": y.std()}, rel=1e-9)
    assert result["parameters"]["m"]["stderr"] == pytest.approx(y.std() / math.sqrt(200))
    assert result["derived"]["v"]["stderr"] == pytest.approx(y.var() * math.sqrt(2 / 200))
    for words in (("minimize", "sum((y-m)^2)"), ("maximize", "-sum((y-m)^2)")):
        assert talweg.json(*words, "--data", path)["parameters"]["m"]["stderr"] is None


@pytest.mark.parametrize(
    "words",
    [
        ("minimize", "sum(log(2*pi*s^2) + ((y-m)/s)^2)", "s=9"),
        ("minimize", "sum((y-m)^2)/s^2 + 400*log(s)"),
        ("minimize", "mean(0.5*log(v) + (y-m)^2/(2*v))"),
        ("maximize", "-3*sum(log(s*sqrt(2*pi)) + 0.5*(m-y)^2/s^2)"),
        ("maximize", "sum(-t - (y-m)^2/(2*exp(2*t)))", "--errors"),
        ("maximize", "sum(-t - (y-m)^2/(2*exp(2*t)))", "--errordef", 0.5),
        ("minimize", "sum(2*t + (y-m)^2/exp(2*t))", "--errordef", 1),
    ],
)
def test_any_multiple_of_a_normal_likelihood_gets_the_same_errors(talweg, line_data, words):
    path, _, y = line_data
    result = talweg.json(*words, "m=70", "--data", path)
    assert result["parameters"]["m"]["stderr"] == pytest.approx(y.std() / math.sqrt(200))


@pytest.mark.parametrize(
    "formula", ["2*sum(m - y*log(m))", "sum(log(1 + (y-m)^2/900))", "sum(3*log(m) + y/m)"]
)
def test_a_likelihood_of_unknown_scale_gets_no_errors_but_is_told_how(talweg, line_data, formula):
    result = talweg.json("minimize", formula, "m=70", "--data", line_data[0])
    assert result["parameters"]["m"]["stderr"] is None
    assert "errordef" in result["notes"][0]


@pytest.mark.parametrize(
    "loss", ["log(1 + exp(a*x + b)) - (x > 200)*(a*x + b)", "log1p(exp(sign(200 - x)*(a*x + b)))"]
)
def test_classes_that_a_line_separates_have_no_best_logistic_fit(talweg, line_data, loss):
    result = talweg.json("minimize", f"sum({loss})", "--data", line_data[0])
    assert result["status"] in ("flat", "stalled")


@pytest.mark.parametrize("method", ["sgd", "momentum", "nesterov", "adam"])
def test_minibatches_with_no_step_reach_the_least_squares_line(talweg, line_data, method):
    path, x, y = line_data
    result = talweg.json(
        "minimize", "sum((y - a*x - b)^2)", "--data", path, "--method", method, "--batch-size", 8
    )
    assert result["status"] == "converged"
    assert list(values(result).values()) == pytest.approx(np.polyfit(x, y, 1), rel=1e-5)


def test_one_batch_of_all_rows_is_gradient_descent_and_the_seed_decides_the_rest(talweg, line_data):
    words = ["minimize", "mean((y - a*x)^2)", "--data", line_data[0], "--step", 1e-6]
    whole = talweg.json(*words, "--batch-size", 200, "--epochs", 5)
    assert values(whole) == pytest.approx(values(talweg.json(*words, "--max-iter", 5)), rel=1e-12)
    runs = [talweg.json(*words, "--epochs", 2, "--seed", seed)["objective"] for seed in (1, 1, 2)]
    assert runs[0] == runs[1] != runs[2]


def test_compare_runs_each_suitable_method(talweg):
    runs = talweg.json("compare", BANANA, "x=-1.2", "y=1")["methods"]
    assert {run["method"] for run in runs} >= {"lm", "newton", "bfgs", "cg", "gd", "nelder-mead"}
    assert all(run["status"] == "converged" and run["objective"] < 1e-12 for run in runs)
    table = talweg("compare", BANANA, "--method", "bfgs,cg").stdout
    assert re.search(
        r"method +objective +iterations +evaluations +time +verdict\n +bfgs .*\n +cg ", table
    )


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ("sum((y-a*x)^2)", "none was given"),
        ("x^2 z=1", "'z' has a start"),
        ("x^2 --method bfsg", "did you mean 'bfgs'"),
        ("x^2+y^2 --global --bound x=0:1", "give them for y"),
        ("x^2 --momentum 0.5", "a momentum needs"),
        ("x^2 --derive x=2*x", "cannot also be derived"),
        ("x^2 --subject-to x", "has no <=, >= or =="),
        ("x^2 --subject-to x!=1", "cannot stand in a constraint"),
        ("x^2 --step -1", "must be positive"),
        ("x^4 --method lm", "sum of squares"),
        ("a^2+b^2+c --tie a=b --tie b=a", "circle"),
        ("x^2 --method grid --bound x=0:1 --grid 99999999999", "points"),
        ("x^2 --method sgd", "a sum or a mean"),
    ],
)
def test_bad_input_is_refused_with_its_cause(talweg, arguments, says):
    done = talweg("minimize", *arguments.split())
    assert done.returncode == 2
    assert says in done.stderr
