"""SciPy's optimizers, with its signatures and results, on Talweg's engine. SciPy is not needed.

    from talweg.optimize import curve_fit

Functions written with NumPy are traced, which gives exact derivatives; others run as callbacks.
A result's `evaluation` and `reason` say which, and its `method` names the method that ran.
"""

from talweg.optimize._common import OptimizeResult, OptimizeWarning
from talweg.optimize._constraints import Bounds, LinearConstraint, NonlinearConstraint
from talweg.optimize._curve_fit import curve_fit
from talweg.optimize._least_squares import least_squares
from talweg.optimize._minimize import minimize
from talweg.optimize._search import RootResults, brute, root_scalar

__all__ = [
    "Bounds",
    "LinearConstraint",
    "NonlinearConstraint",
    "OptimizeResult",
    "OptimizeWarning",
    "RootResults",
    "brute",
    "curve_fit",
    "least_squares",
    "minimize",
    "root_scalar",
]
