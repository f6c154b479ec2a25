"""Optimization and curve fitting, with exact derivatives and checked answers.

>>> result = talweg.fit("a*exp(-k*x) + c", x, y)    # or f(x, a, k, c), written with NumPy
>>> result.values["k"], result.stderr["k"]

`talweg.optimize` takes the place of `scipy.optimize`.
"""

import importlib

# Each name is imported from its module when it is first used.
_NAMES = {
    "_batch": ["fit_batch"],
    "_core": ["InputError"],
    "_data": ["Table", "read", "read_array", "simulate"],
    "_derivatives": ["grad", "hessian"],
    "_draw": ["plot", "report"],
    "_fit": ["fit", "fit_together"],
    "_fit_result": ["FitResult", "compare_fits"],
    "_minimize": [
        "Comparison",
        "MinimizeResult",
        "RootResult",
        "compare",
        "maximize",
        "minimize",
        "root",
    ],
    "_odeint": ["odeint"],
    "_peaks": ["Peak", "PeaksResult", "peaks"],
    "_plot": ["Landscape", "landscape", "plot_guess"],
    "_result": ["Estimate", "Result"],
    "_saved": ["load", "save"],
    "_train": ["train"],
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names}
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
