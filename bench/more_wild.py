"""The 53 problems of Moré and Wild (2009), as residuals whose squares are summed.

The measured values in five of them are those that Moré, Garbow and Hillstrom (1981) tabulate.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np


def numbers(text: str) -> Any:
    return np.array(text.split(), float)


BARD = numbers("14 18 22 25 29 32 35 39 37 58 73 96 134 210 439") / 100
KOWALIK_U = numbers("4 2 1 .5 .25 .167 .125 .1 .0833 .0714 .0625")
KOWALIK_Y = numbers("1957 1947 1735 1600 844 627 456 342 323 235 246") / 1e4
MEYER = numbers(
    "34780 28610 23650 19630 16370 13720 11540 9744 8261 7030 6005 5147 4427 3820 3307 2872"
)
OSBORNE_1 = 1e-3 * numbers(
    """844 908 932 936 925 908 881 850 818 784 751 718 685 658 628 603 580 558 538 522 506 490 478
    467 457 448 438 431 424 420 414 411 406"""
)
OSBORNE_2 = 1e-3 * numbers(
    """1366 1191 1112 1013 991 885 831 847 786 725 746 679 608 655 616 606 602 626 651 724 649 649
    694 644 624 661 612 558 533 495 500 423 395 375 372 391 396 405 428 429 523 562 607 653 672 708
    633 668 645 632 591 559 597 625 739 710 729 720 636 581 428 292 162 98 54"""
)


def count(last: int) -> Any:
    return np.arange(1.0, last + 1)


def linear(x):
    return np.concatenate([x, np.zeros(45 - x.size)]) - 2 * x.sum() / 45 - 1


def rank_one(x):
    return count(35) * (count(x.size) @ x) - 1


def rank_one_with_zeros(x):
    return np.append(np.arange(34) * (count(x.size)[1:-1] @ x[1:-1]), 0) - 1


def rosenbrock(x):
    return np.array([10 * (x[1] - x[0] ** 2), 1 - x[0]])


def helical_valley(x):
    turn = np.arctan(x[1] / x[0]) / (2 * np.pi) + 0.5 * (x[0] < 0)
    return np.array([10 * (x[2] - 10 * turn), 10 * (np.hypot(x[0], x[1]) - 1), x[2]])


def powell_singular(x):
    a, b, c, d = x
    return np.array([a + 10 * b, 5**0.5 * (c - d), (b - 2 * c) ** 2, 10**0.5 * (a - d) ** 2])


def freudenstein(x):
    a, b = x
    return np.array([a - 13 + ((5 - b) * b - 2) * b, a - 29 + ((1 + b) * b - 14) * b])


def bard(x):
    u = count(15)
    return BARD - x[0] - u / (x[1] * (16 - u) + x[2] * np.minimum(u, 16 - u))


def kowalik(x):
    u = KOWALIK_U
    return KOWALIK_Y - x[0] * u * (u + x[1]) / (u * (u + x[2]) + x[3])


def meyer(x):
    return x[0] * np.exp(x[1] / (45 + 5 * count(16) + x[2])) - MEYER


def watson(x):
    powers = (count(29) / 29)[:, None] ** np.arange(x.size)
    slopes = powers[:, :-1] @ (count(x.size - 1) * x[1:])
    return np.append(slopes - (powers @ x) ** 2 - 1, [x[0], x[1] - x[0] ** 2 - 1])


def box(x):
    t = count(10) / 10
    return np.exp(-t * x[0]) - np.exp(-t * x[1]) + (np.exp(-10 * t) - np.exp(-t)) * x[2]


def jennrich(x):
    i = count(10)
    return 2 + 2 * i - np.exp(i * x[0]) - np.exp(i * x[1])


def brown_dennis(x):
    t = count(20) / 5
    return (x[0] + t * x[1] - np.exp(t)) ** 2 + (x[2] + np.sin(t) * x[3] - np.cos(t)) ** 2


def chebyquad(x):
    means = np.polynomial.chebyshev.chebvander(2 * x - 1, x.size).mean(axis=0)[1:]
    means[1::2] += 1 / (count(x.size)[1::2] ** 2 - 1)
    return means


def almost_linear(x):
    return np.append(x[:-1] + x.sum() - x.size - 1, x.prod() - 1)


def osborne_1(x):
    t = 10 * np.arange(33)
    return OSBORNE_1 - x[0] - x[1] * np.exp(-t * x[3]) - x[2] * np.exp(-t * x[4])


def osborne_2(x):
    t = np.arange(65) / 10
    bumps = np.exp(-x[5:8] * (t[:, None] - x[8:]) ** 2) @ x[1:4]
    return OSBORNE_2 - x[0] * np.exp(-t * x[4]) - bumps


def bdqrtic(x):
    s = x * x
    return np.append(3 - 4 * x[:-4], s[:-4] + 2 * s[1:-3] + 3 * s[2:-2] + 4 * s[3:-1] + 5 * s[-1])


def cube(x):
    return np.append(x[0] - 1, 10 * (x[1:] - x[:-1] ** 3))


def mancino(x):
    i = count(x.size)
    v = np.sqrt(x[:, None] ** 2 + i[:, None] / i)
    waves = np.sin(np.log(v)) ** 5 + np.cos(np.log(v)) ** 5
    return 1400 * x + (i - 50) ** 3 + (v * waves).sum(axis=1)


def heart(x):
    first, second, p, q = x[0] + 1j * x[2], x[1] + 1j * x[3], x[4] + 1j * x[6], x[5] + 1j * x[7]
    moments = np.array([-0.69 - 0.044j, -1.57 - 1.31j, -2.65 + 2j, -12.6 + 9.48j])
    return (first * p ** np.arange(4) + second * q ** np.arange(4) - moments).view(float)


class Problem(NamedTuple):
    name: str
    residuals: Callable[[Any], Any]
    start: Any


def near_and_far(residuals: Callable[[Any], Any], start: Any) -> list[Problem]:
    return [*near(residuals, start), *near(residuals, 10 * np.array(start), " far")]


def near(residuals: Callable[[Any], Any], start: Any, suffix: str = "") -> list[Problem]:
    return [
        Problem(f"{residuals.__name__} {len(start)}{suffix}", residuals, np.array(start, float))
    ]


def mancino_start(size: int) -> Any:
    return -8.710996e-4 * mancino(np.zeros(size))


PROBLEMS = [
    *near_and_far(linear, np.ones(9)),
    *near_and_far(rank_one, np.ones(7)),
    *near_and_far(rank_one_with_zeros, np.ones(7)),
    *near_and_far(rosenbrock, [-1.2, 1]),
    *near_and_far(helical_valley, [-1, 0, 0]),
    *near_and_far(powell_singular, [3, -1, 0, 1]),
    *near_and_far(freudenstein, [0.5, -2]),
    *near_and_far(bard, np.ones(3)),
    *near(kowalik, [0.25, 0.39, 0.415, 0.39]),
    *near(meyer, [0.02, 4000, 250]),
    *(each for n in (6, 9, 12) for each in near_and_far(watson, np.full(n, 0.5))),
    *near(box, [0, 10, 20]),
    *near(jennrich, [0.3, 0.4]),
    *near_and_far(brown_dennis, [25, 5, -5, -1]),
    *(each for n in range(6, 12) for each in near(chebyquad, count(n) / (n + 1))),
    *near(almost_linear, np.full(10, 0.5)),
    *near(osborne_1, [0.5, 1.5, 1, 0.01, 0.02]),
    *near_and_far(osborne_2, [1.3, 0.65, 0.65, 0.7, 0.6, 3, 5, 7, 2, 4.5, 5.5]),
    *(each for n in (8, 10, 11, 12) for each in near(bdqrtic, np.ones(n))),
    *(each for n in (5, 6, 8) for each in near(cube, np.full(n, 0.5))),
    *near_and_far(mancino, mancino_start(5)),
    *(each for n in (8, 10) for each in near(mancino, mancino_start(n))),
    *near_and_far(mancino, mancino_start(12)),
    *near_and_far(heart, [-0.3, -0.39, 0.3, -0.344, -1.2, 2.69, 1.59, -1.5]),
]
