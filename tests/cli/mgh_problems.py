"""The 35 problems of Moré, Garbow and Hillstrom (ACM TOMS 7, 1981), as sums of squares.

Each has its standard start and the values of its published minima. Where the paper leaves the size
open, it is one for which the paper gives the minimum.
"""

from math import exp, log
from typing import NamedTuple


class Problem(NamedTuple):
    name: str
    formula: str
    start: tuple
    minima: tuple
    constraints: tuple = ()
    bounds: tuple = ()

    def start_times(self, factor):
        """As in the paper, a start of zeros becomes the factor itself."""
        zeros = factor != 1 and not any(self.start)
        return [float(factor if zeros else factor * x) for x in self.start]

    def arguments(self, factor=1):
        words = [self.formula, *(f"x{i}={x!r}" for i, x in enumerate(self.start_times(factor), 1))]
        for constraint in self.constraints:
            words += ["--subject-to", constraint]
        for i, ends in enumerate(self.bounds, 1):
            words += ["--bound", "x{}={}:{}".format(i, *("" if e is None else e for e in ends))]
        return words

    def is_published(self, value):
        """The papers give six digits; a minimum of zero must be met to 1e-10."""
        return value is not None and any(
            abs(value - least) <= (1e-5 * abs(least) if least else 1e-10) for least in self.minima
        )


def squares(name, residuals, start, *minima):
    return Problem(name, " + ".join(f"({r})^2" for r in residuals), tuple(start), minima)


def upto(count):
    return range(1, count + 1)


def total(terms):
    return "(" + (" + ".join(terms) or "0") + ")"


def numbers(text):
    return [float(word) for word in text.split()]


def inner(i, n):
    """Variable i, which is 0 beyond the ends."""
    return f"x{i}" if 1 <= i <= n else "0"


BARD = numbers(".14 .18 .22 .25 .29 .32 .35 .39 .37 .58 .73 .96 1.34 2.10 4.39")
GAUSS = numbers(".0009 .0044 .0175 .0540 .1295 .2420 .3521 .3989")
MEYER = numbers("""34780 28610 23650 19630 16370 13720 11540 9744 8261 7030 6005 5147 4427 3820
    3307 2872""")
KOWALIK_Y = numbers(".1957 .1947 .1735 .1600 .0844 .0627 .0456 .0342 .0323 .0235 .0246")
KOWALIK_U = numbers("4 2 1 .5 .25 .167 .125 .1 .0833 .0714 .0625")
OSBORNE_1 = numbers(""".844 .908 .932 .936 .925 .908 .881 .850 .818 .784 .751 .718 .685 .658 .628
    .603 .580 .558 .538 .522 .506 .490 .478 .467 .457 .448 .438 .431 .424 .420 .414 .411 .406""")
OSBORNE_2 = numbers("""1.366 1.191 1.112 1.013 .991 .885 .831 .847 .786 .725 .746 .679 .608 .655
    .616 .606 .602 .626 .651 .724 .649 .649 .694 .644 .624 .661 .612 .558 .533 .495 .500 .423 .395
    .375 .372 .391 .396 .405 .428 .429 .523 .562 .607 .653 .672 .708 .633 .668 .645 .632 .591 .559
    .597 .625 .739 .710 .729 .720 .636 .581 .428 .292 .162 .098 .054""")


def rosenbrock(n):
    for i in range(1, n, 2):
        yield from (f"10*(x{i + 1} - x{i}^2)", f"1 - x{i}")


def powell_singular(n):
    for i in range(1, n, 4):
        a, b, c, d = (f"x{i + k}" for k in range(4))
        yield from (f"{a} + 10*{b}", f"sqrt(5)*({c} - {d})", f"({b} - 2*{c})^2")
        yield f"sqrt(10)*({a} - {d})^2"


def biggs():
    for t in (i / 10 for i in upto(13)):
        y = exp(-t) - 5 * exp(-10 * t) + 3 * exp(-4 * t)
        yield f"x3*exp(-{t}*x1) - x4*exp(-{t}*x2) + x6*exp(-{t}*x5) - {y}"


def osborne_2():
    for i, y in enumerate(OSBORNE_2):
        peaks = total(f"x{k}*exp(-({i / 10} - x{k + 7})^2*x{k + 4})" for k in (2, 3, 4))
        yield f"{y} - x1*exp(-{i / 10}*x5) - {peaks}"


def watson(n):
    for t in (i / 29 for i in upto(29)):
        slope = total(f"{(j - 1) * t ** (j - 2)}*x{j}" for j in range(2, n + 1))
        yield f"{slope} - {total(f'{t ** (j - 1)}*x{j}' for j in upto(n))}^2 - 1"
    yield from ("x1", "x2 - x1^2 - 1")


def penalty_2(n):
    yield "x1 - 0.2"
    for i in range(2, n + 1):
        y = exp(i / 10) + exp((i - 1) / 10)
        yield f"sqrt(1e-5)*(exp(x{i}/10) + exp(x{i - 1}/10) - {y})"
        yield f"sqrt(1e-5)*(exp(x{i}/10) - exp(-0.1))"
    yield total(f"{n - j + 1}*x{j}^2" for j in upto(n)) + " - 1"


def variably_dimensioned(n):
    weighted = total(f"{j}*(x{j} - 1)" for j in upto(n))
    return [*(f"x{j} - 1" for j in upto(n)), weighted, weighted + "^2"]


def boundary_value(n):
    h = 1 / (n + 1)
    for i in upto(n):
        cube = f"(x{i} + {i * h} + 1)^3"
        yield f"2*x{i} - {inner(i - 1, n)} - {inner(i + 1, n)} + {h * h / 2}*{cube}"


def integral_equation(n):
    h = 1 / (n + 1)
    for i in upto(n):
        kernel = {j: min(i, j) * h * (1 - max(i, j) * h) for j in upto(n)}
        yield f"x{i} + {h / 2}*" + total(f"{k}*(x{j} + {j * h} + 1)^3" for j, k in kernel.items())


def broyden_banded(n):
    for i in upto(n):
        band = (j for j in range(max(1, i - 5), min(n, i + 1) + 1) if j != i)
        yield f"x{i}*(2 + 5*x{i}^2) + 1 - " + total(f"x{j}*(1 + x{j})" for j in band)


def chebyquad(n):
    def shifted(degree, x):
        before, last = "1", f"(2*{x} - 1)"
        for _ in range(degree - 1):
            before, last = last, f"(2*(2*{x} - 1)*{last} - {before})"
        return last

    for i in upto(n):
        integral = 0 if i % 2 else -1 / (i * i - 1)
        yield f"{total(shifted(i, f'x{j}') for j in upto(n))}/{n} - {integral}"


TEN = upto(10)
SUM = total(f"x{j}" for j in TEN)
PARABOLA = [j / 11 * (j / 11 - 1) for j in TEN]
TURN = "(atan(x2/x1)/(2*pi) + where(x1 < 0, 0.5, 0))"

# fmt: off
MGH = [
    squares("Rosenbrock", rosenbrock(2), (-1.2, 1), 0),
    squares("Freudenstein and Roth",
            ["-13 + x1 + ((5 - x2)*x2 - 2)*x2", "-29 + x1 + ((x2 + 1)*x2 - 14)*x2"],
            (0.5, -2), 0, 48.9842),
    squares("Powell badly scaled", ["1e4*x1*x2 - 1", "exp(-x1) + exp(-x2) - 1.0001"], (0, 1), 0),
    squares("Brown badly scaled", ["x1 - 1e6", "x2 - 2e-6", "x1*x2 - 2"], (1, 1), 0),
    squares("Beale", [f"{y} - x1*(1 - x2^{i})" for i, y in enumerate((1.5, 2.25, 2.625), 1)],
            (1, 1), 0),
    squares("Jennrich and Sampson", [f"{2 + 2 * i} - exp({i}*x1) - exp({i}*x2)" for i in TEN],
            (0.3, 0.4), 124.362),
    squares("Helical valley", [f"10*(x3 - 10*{TURN})", "10*(sqrt(x1^2 + x2^2) - 1)", "x3"],
            (-1, 0, 0), 0),
    squares("Bard", [f"{y} - x1 - {i}/({16 - i}*x2 + {min(i, 16 - i)}*x3)"
                     for i, y in enumerate(BARD, 1)], (1, 1, 1), 8.21487e-3),
    squares("Gaussian", [f"x1*exp(-x2*({(8 - i) / 2} - x3)^2/2) - {y}"
                         for i, y in enumerate(GAUSS + GAUSS[-2::-1], 1)], (0.4, 1, 0), 1.12793e-8),
    squares("Meyer", [f"x1*exp(x2/({45 + 5 * i} + x3)) - {y}" for i, y in enumerate(MEYER, 1)],
            (0.02, 4000, 250), 87.9458),
    squares("Gulf research", [f"exp(-abs({25 + (-50 * log(i / 100)) ** (2 / 3)} - x2)^x3/x1)"
                              f" - {i / 100}" for i in upto(99)], (5, 2.5, 0.15), 0),
    squares("Box three-dimensional",
            [f"exp(-{i / 10}*x1) - exp(-{i / 10}*x2) - x3*{exp(-i / 10) - exp(-i)}" for i in TEN],
            (0, 10, 20), 0),
    squares("Powell singular", powell_singular(4), (3, -1, 0, 1), 0),
    squares("Wood", ["10*(x2 - x1^2)", "1 - x1", "sqrt(90)*(x4 - x3^2)", "1 - x3",
                     "sqrt(10)*(x2 + x4 - 2)", "(x2 - x4)/sqrt(10)"], (-3, -1, -3, -1), 0),
    squares("Kowalik and Osborne", [f"{y} - x1*({u}^2 + {u}*x2)/({u}^2 + {u}*x3 + x4)"
                                    for y, u in zip(KOWALIK_Y, KOWALIK_U, strict=True)],
            (0.25, 0.39, 0.415, 0.39), 3.07505e-4),
    squares("Brown and Dennis",
            [f"(x1 + {i / 5}*x2 - exp({i / 5}))^2 + (x3 + x4*sin({i / 5}) - cos({i / 5}))^2"
             for i in upto(20)], (25, 5, -5, -1), 85822.2),
    squares("Osborne 1", [f"{y} - x1 - x2*exp(-{10 * i}*x4) - x3*exp(-{10 * i}*x5)"
                          for i, y in enumerate(OSBORNE_1)], (0.5, 1.5, -1, 0.01, 0.02),
            5.46489e-5),
    squares("Biggs EXP6", biggs(), (1, 2, 1, 1, 1, 1), 0, 5.65565e-3),
    squares("Osborne 2", osborne_2(), (1.3, 0.65, 0.65, 0.7, 0.6, 3, 5, 7, 2, 4.5, 5.5),
            4.01377e-2),
    squares("Watson", watson(9), [0] * 9, 1.39976e-6),
    squares("Extended Rosenbrock", rosenbrock(10), (-1.2, 1) * 5, 0),
    squares("Extended Powell singular", powell_singular(12), (3, -1, 0, 1) * 3, 0),
    squares("Penalty I", [*(f"sqrt(1e-5)*(x{j} - 1)" for j in TEN),
                          total(f"x{j}^2" for j in TEN) + " - 0.25"], TEN, 7.08765e-5),
    squares("Penalty II", penalty_2(10), [0.5] * 10, 2.93660e-4),
    squares("Variably dimensioned", variably_dimensioned(10), [1 - j / 10 for j in TEN], 0),
    # The second value is not in the paper; it is the local minimum that later studies report.
    squares("Trigonometric", [f"10 - {total(f'cos(x{j})' for j in TEN)} + {i}*(1 - cos(x{i}))"
                              f" - sin(x{i})" for i in TEN], [0.1] * 10, 0, 2.79506e-5),
    squares("Brown almost-linear", [*(f"x{i} + {SUM} - 11" for i in upto(9)),
                                    "*".join(f"x{j}" for j in TEN) + " - 1"], [0.5] * 10, 0, 1),
    squares("Discrete boundary value", boundary_value(10), PARABOLA, 0),
    squares("Discrete integral equation", integral_equation(10), PARABOLA, 0),
    squares("Broyden tridiagonal",
            [f"(3 - 2*x{i})*x{i} - {inner(i - 1, 10)} - 2*{inner(i + 1, 10)} + 1" for i in TEN],
            [-1] * 10, 0),
    squares("Broyden banded", broyden_banded(10), [-1] * 10, 0),
    squares("Linear, full rank", [f"{inner(i, 10)} - {SUM}/10 - 1" for i in upto(20)],
            [1] * 10, 10),
    squares("Linear, rank 1", [f"{i}*{total(f'{j}*x{j}' for j in TEN)} - 1" for i in upto(20)],
            [1] * 10, 20 * 19 / (2 * 41)),
    squares("Linear, rank 1 with zeros",
            ["0*x1 - 1", *(f"{i}*{total(f'{j}*x{j}' for j in range(2, 10))} - 1" for i in upto(18)),
             "0*x10 - 1"], [1] * 10, (400 + 60 - 6) / (2 * 37)),
    squares("Chebyquad", chebyquad(8), [j / 9 for j in upto(8)], 3.51687e-3),
]
# fmt: on
