"""Optimization and curve fitting, with exact derivatives and checked answers.

>>> result = talweg.fit("a*exp(-k*x) + c", x, y)    # or f(x, a, k, c), written with NumPy
>>> result.values["k"], result.stderr["k"]

`talweg.optimize` has SciPy's `curve_fit`, `least_squares`, `minimize`, `root_scalar` and `brute`.
"""

import importlib

# Each name is imported from its module when it is first used.
_HOMES = {
    "InputError": "_core",
    "Table": "_data",
    "read": "_data",
    "simulate": "_data",
    "Estimate": "_result",
    "Result": "_result",
    "FitResult": "_fit_result",
    "fit": "_fit",
    "fit_together": "_groups",
    "MinimizeResult": "_minimize",
    "Comparison": "_minimize",
    "RootResult": "_minimize",
    "compare": "_minimize",
    "maximize": "_minimize",
    "minimize": "_minimize",
    "root": "_minimize",
    "grad": "_derivatives",
    "hessian": "_derivatives",
    "fit_batch": "_batch",
    "Landscape": "_plot",
    "landscape": "_plot",
    "plot": "_plot",
    "plot_guess": "_plot",
    "report": "_plot",
    "load": "_saved",
    "save": "_saved",
    "Peak": "_peaks",
    "PeaksResult": "_peaks",
    "peaks": "_peaks",
    "train": "_train",
}
_SUBMODULES = ("estimators", "optimize")

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> object:
    if name in _SUBMODULES:
        return importlib.import_module(f"talweg.{name}")
    if name == "__version__":
        return importlib.import_module("talweg._core").version
    if name not in _HOMES:
        raise AttributeError(f"module 'talweg' has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(f"talweg.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, *_SUBMODULES, "__version__"]
