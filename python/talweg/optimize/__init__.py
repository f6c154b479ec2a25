"""`scipy.optimize`, with its common solvers on Talweg's engine.

    from talweg.optimize import curve_fit

Functions written with NumPy are traced, which gives exact derivatives; others run as callbacks.
A result's `evaluation` and `reason` say which. The solvers in `NATIVE` do not need SciPy. Every
other name is SciPy's own, and so are the classes of results, bounds and constraints if it is
installed.
"""

from typing import Any

from talweg.optimize import _common, _constraints, _search
from talweg.optimize._curve_fit import curve_fit
from talweg.optimize._fmin import fmin, fmin_bfgs, fmin_l_bfgs_b, fmin_slsqp
from talweg.optimize._global import basinhopping, brute, differential_evolution, dual_annealing
from talweg.optimize._least_squares import least_squares
from talweg.optimize._linear import lsq_linear, nnls
from talweg.optimize._minimize import minimize
from talweg.optimize._minpack import fsolve, leastsq, root
from talweg.optimize._scalar import fminbound, minimize_scalar
from talweg.optimize._search import bisect, brentq, newton, root_scalar

#: The names of the solvers that are Talweg's own.
NATIVE = tuple(
    solver.__name__
    for solver in (
        *(curve_fit, least_squares, leastsq, lsq_linear, nnls),
        *(minimize, minimize_scalar, fminbound, fmin, fmin_bfgs, fmin_l_bfgs_b, fmin_slsqp),
        *(root, fsolve, root_scalar, brentq, bisect, newton),
        *(brute, differential_evolution, basinhopping, dual_annealing),
    )
)
_STAND_INS = {
    kind.__name__: kind
    for kind in (
        *(_common.OptimizeResult, _common.OptimizeWarning, _search.RootResults),
        *(_constraints.Bounds, _constraints.LinearConstraint, _constraints.NonlinearConstraint),
    )
}


def __getattr__(name: str) -> Any:
    if name in _STAND_INS:
        return _common.scipys(_STAND_INS[name])
    if name == "__all__":
        return sorted({*NATIVE, *_STAND_INS, *getattr(_common.scipy_optimize(), "__all__", ())})
    if not name.startswith("_") and hasattr(_common.scipy_optimize(), name):
        return getattr(_common.scipy_optimize(), name)
    advice = "" if _common.scipy_optimize() else "; if it is one of SciPy's, install SciPy"
    raise AttributeError(f"module 'talweg.optimize' has no attribute {name!r}{advice}")


def __dir__() -> list[str]:
    return ["NATIVE", *__getattr__("__all__")]
