"""Fits of differential equations from a near start, beside SciPy's odeint and CasADi's CVODES."""

import sys
from pathlib import Path

import numpy as np
import scipy
from contenders import Call
from numpy.random import Generator
from workload import Workload, verified

import talweg

sys.path.append(str(Path(__file__).resolve().parents[1]))
from ode_systems import SETS


class Dynamics(Workload):
    """A peer's objective is taken from a precise solution at the values that it found."""

    # Of the peers' integrators. Their least squares stop at a hundred times as much.
    tolerance = 1e-6
    margin = 1e-5
    floor = 0

    def __init__(self, random: Generator, name: str, rows: int) -> None:
        self.system = next(each for group in SETS.values() for each in group if each.name == name)
        truth, self.data = self.system.draw(random, rows, 0.02)
        self.start = truth * (1 + 0.05 * random.choice([-1, 1], truth.size))
        self.about = f"{name}, {truth.size} unknowns, {rows} times"
        self.observed = np.concatenate([self.data[name] for name in self.system.responses])
        self.slopes, self.initial, self.responses = self.system.functions()
        self.times = np.r_[0, self.data["t"]]
        path = scipy.integrate.odeint(self.slopes, self.initial(*truth), self.times, tuple(truth))
        self.sizes = np.abs(path).max(axis=0)

    def talweg(self) -> Call:
        start = dict(zip(self.system.values, self.start, strict=True))
        return Call(
            "Talweg", lambda _: talweg.fit(self.system.model, self.data, start=start), verified
        )

    def residuals(self, relative: np.ndarray, tolerance: float) -> np.ndarray:
        p = tuple((relative * self.start).tolist())
        limits = {"rtol": tolerance, "atol": 1e-3 * tolerance * self.sizes, "mxstep": 10**5}
        states = scipy.integrate.odeint(self.slopes, self.initial(*p), self.times, p, **limits)
        return np.concatenate(self.responses(states[1:].T, self.times[1:], *p)) - self.observed

    def objective(self, relative: np.ndarray) -> float:
        return float(np.sum(self.residuals(relative, 1e-11) ** 2))

    def with_odeint(self, tolerance: float) -> np.ndarray:
        ones, limit = np.ones(self.start.size), 100 * tolerance
        return scipy.optimize.leastsq(
            self.residuals, ones, (tolerance,), ftol=limit, xtol=limit, epsfcn=tolerance / 100
        )[0]

    def cvodes(self, tolerance: float):
        """The residuals and their exact Jacobian."""
        import casadi

        names = {name: getattr(casadi, name) for name in ("exp", "log", "sin", "cos", "sqrt")}
        slopes, initial, responses = self.system.functions(names)
        x, p, t = (
            casadi.SX.sym("x", self.sizes.size),
            casadi.SX.sym("p", self.start.size),
            casadi.SX.sym("t"),
        )
        rates = casadi.vertcat(
            *slopes(casadi.vertsplit(x * self.sizes), t, *casadi.vertsplit(p * self.start))
        )
        problem = {"x": x, "p": p, "t": t, "ode": rates / self.sizes}
        limits = {"reltol": tolerance, "abstol": 1e-3 * tolerance}
        solver = casadi.integrator("solver", "cvodes", problem, 0, self.data["t"], limits)
        relative = casadi.MX.sym("relative", self.start.size)
        values = casadi.vertsplit(relative * self.start)
        path = solver(x0=casadi.vertcat(*initial(*values)) / self.sizes, p=relative)["xf"]
        states = [path[k, :].T * size for k, size in enumerate(self.sizes)]
        misses = casadi.vertcat(*responses(states, self.data["t"], *values)) - self.observed
        both = misses, casadi.jacobian(misses, relative)
        return [casadi.Function("f", [relative], [each]) for each in both]

    def peers(self) -> list[Call]:
        built = {}

        def with_cvodes(tolerance: float) -> np.ndarray:
            # Building the functions is not timed, after the first run.
            misses, jacobian = built[tolerance] = built.get(tolerance) or self.cvodes(tolerance)
            return scipy.optimize.leastsq(
                lambda p: misses(p).full().ravel(),
                np.ones(self.start.size),
                Dfun=lambda p: jacobian(p).full(),
                ftol=100 * tolerance,
                xtol=100 * tolerance,
            )[0]

        return [
            Call("odeint", self.with_odeint, self.objective),
            Call("CVODES", with_cvodes, self.objective),
        ]
