"""Systems of differential equations from several fields, with typical values and what is seen."""

import re
from dataclasses import dataclass

import numpy as np
from scipy.integrate import odeint

FUNCTIONS = {"exp": np.exp, "log": np.log, "sin": np.sin, "cos": np.cos, "sqrt": np.sqrt}
FUNCTIONS |= {"tanh": np.tanh, "abs": abs, "where": lambda test, a, b: a if test else b}


@dataclass
class System:
    name: str
    # As Talweg reads it, with equations of the first order. A0 is A at the time 0.
    model: str
    values: dict[str, float]
    duration: float
    # The states that are responses, if the model names none.
    seen: str = ""
    # If set, the times rise in even ratios from this one.
    first_time: float = 0
    # The spread of the values' logarithms from one problem to the next.
    spread: float = 0.2

    def statements(self, pattern: str) -> dict[str, str]:
        found = (re.fullmatch(pattern + "(.*)", each.strip()) for each in self.model.split(";"))
        return {each[1]: each[2].strip().replace("^", "**") for each in found if each}

    @property
    def slopes(self) -> dict[str, str]:
        return self.statements(r"(\w+)' =")

    @property
    def initial(self) -> list[str]:
        given = self.statements(r"(\w+)\(0\) =")
        return [given.get(state, f"{state}0") for state in self.slopes]

    @property
    def responses(self) -> dict[str, str]:
        return self.statements(r"(\w+) ~") or {state: state for state in self.seen.split()}

    def functions(self, namespace=FUNCTIONS):
        """The slopes, the initial values and the responses, as Python functions."""
        names, states = ", ".join(self.values), ", ".join(self.slopes)
        source = f"""
def slopes(_states, t, {names}):
    {states}, = _states
    return [{", ".join(self.slopes.values())}]
def initial({names}):
    return [{", ".join(self.initial)}]
def responses(_states, t, {names}):
    {states}, = _states
    return [{", ".join(self.responses.values())}]
"""
        made = dict(namespace)
        exec(source, made)
        return made["slopes"], made["initial"], made["responses"]

    def draw(self, random, rows: int, noise: float) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """True values, and data whose noise is this share of the smallest response's size."""
        truth = np.array([*self.values.values()]) * random.lognormal(
            0, self.spread, len(self.values)
        )
        t = np.linspace(0, self.duration, rows)
        t = np.geomspace(self.first_time, self.duration, rows) if self.first_time else t
        slopes, initial, responses = self.functions()
        states = odeint(
            slopes, initial(*truth), [0, *t], tuple(truth), rtol=1e-10, atol=1e-14, mxstep=10**5
        )
        curves = np.array(responses(states[1:].T, t, *truth))
        curves += random.normal(0, noise * np.abs(curves).max(axis=1).min(), curves.shape)
        return truth, {"t": t, **dict(zip(self.responses, curves, strict=True))}


# The search was tuned on these.
TUNING = [
    System("predator and prey", "x' = a*x - b*x*y; y' = c*x*y - d*y",
           dict(a=0.9, b=0.05, c=0.02, d=0.8, x0=30, y0=6), 25, "x y"),
    System("prey alone", "x' = a*x - b*x*y; y' = c*x*y - d*y; y(0) = 6",
           dict(a=0.9, b=0.05, c=0.02, d=0.8, x0=30), 25, "x"),
    System("SIR", "S' = -beta*S*I; I' = beta*S*I - g*I; S(0) = 5e7; I(0) = 100",
           dict(beta=1.1e-8, g=0.15), 90, "I"),
    System("Robertson", "A' = -k1*A + k3*B*C; B' = k1*A - k3*B*C - 3e7*B^2; C' = 3e7*B^2; "
           "A(0) = 1; B(0) = 0; C(0) = 0", dict(k1=0.04, k3=1e4), 1e5, "A C", 0.1),
    System("oral dose", "G' = -ka*G; B' = ka*G - ke*B; G(0) = 320; B(0) = 0; c ~ B/V",
           dict(ka=1.5, ke=0.08, V=32), 24),
    System("two compartments", "A' = Q*(B/V2 - A/V1) - CL*A/V1; B' = Q*(A/V1 - B/V2); A(0) = 100; "
           "B(0) = 0; c ~ A/V1", dict(Q=20, V1=10, V2=45, CL=6), 24, first_time=0.05),
    System("FitzHugh and Nagumo", "V' = c*(V - V^3/3 + R); R' = -(V - a + b*R)/c",
           dict(a=0.2, b=0.2, c=3, V0=-1, R0=1), 20, "V R"),
    System("van der Pol", "x' = v; v' = mu*(1 - x^2)*v - w*x",
           dict(mu=2, w=1, x0=2, v0=-0.5), 30, "x"),
    System("driven spring", "x' = v; v' = F*sin(1.3*t) - g*v - k*x",
           dict(F=2, g=0.15, k=9, x0=1, v0=-2), 20, "x"),
    System("Monod", "X' = mu*S/(K + S)*X; S' = -mu*S/(K + S)*X/Y",
           dict(mu=0.5, K=2, Y=0.45, X0=0.1, S0=12), 16, "X S"),
    System("Lorenz", "x' = s*(y - x); y' = x*(r - z) - y; z' = x*y - b*z",
           dict(s=10, r=28, b=2.67, x0=-8, y0=7, z0=27), 3, "x y z", spread=0.1),
    System("Goodwin", "X' = a/(1 + Z^n) - b*X; Y' = X - b*Y; Z' = Y - b*Z; Y(0) = 0; Z(0) = 0",
           dict(a=1, n=12, b=0.4, X0=0.3), 40, "X Z", spread=0.1),
    System("delayed absorption", "G' = -where(t < lag, 0, ka*G); B' = where(t < lag, 0, ka*G) - "
           "Vm*B/(K + B); G(0) = 50; B(0) = 0", dict(lag=1.5, ka=0.9, Vm=5, K=12), 24, "B"),
    System("enzyme", "S' = kr*C - kf*S*(2e-6 - C); C' = kf*S*(2e-6 - C) - (kr + kc)*C; P' = kc*C; "
           "S(0) = 1e-5; C(0) = 0; P(0) = 0", dict(kf=3e6, kr=10, kc=4), 6, "S C P", 0.002),
]  # fmt: skip

# These were written afterwards, and are for judging it.
LATER = [
    System("SEIR", "S' = -b*S*I/1e6; E' = b*S*I/1e6 - s*E; I' = s*E - g*I; R' = g*I; S(0) = 1e6; "
           "E(0) = 0; R(0) = 0", dict(b=0.6, s=0.25, g=0.15, I0=200), 120, "I R"),
    System("viral load", "T' = -b*T*V; I' = b*T*V - d*I; V' = p*I - 3*V; T(0) = 4e8; I(0) = 0; "
           "V(0) = 100; y ~ V", dict(b=2.7e-6, d=3, p=0.05), 6),
    System("Brusselator", "X' = a + X^2*Y - (b + 1)*X; Y' = b*X - X^2*Y",
           dict(a=1, b=3, X0=1.2, Y0=2), 25, "X Y"),
    System("glycolysis", "x' = -k*x + a*y + x^2*y; y' = b - a*y - x^2*y",
           dict(k=1, a=0.08, b=0.6, x0=0.5, y0=1.5), 45, "x y", spread=0.1),
    System("Rosenzweig and MacArthur", "N' = r*N*(1 - N/K) - a*N*P/(h + N); "
           "P' = e*a*N*P/(h + N) - m*P",
           dict(r=1, K=500, a=2, h=150, e=0.4, m=0.35, N0=200, P0=60), 50, "N P", spread=0.1),
    System("competition", "A' = r*A*(1 - (A + p*B)/K); B' = s*B*(1 - (B + q*A)/L)",
           dict(r=0.8, p=0.5, K=105, s=0.6, q=0.4, L=64, A0=2, B0=3), 24, "A B"),
    System("pendulum", "q' = w; w' = -g*sin(q) - c*w; w(0) = 0", dict(g=19.6, c=0.3, q0=2), 10, "q",
           spread=0.1),
    System("Duffing", "x' = v; v' = -c*v - k*x - n*x^3", dict(c=12, k=4e4, n=5e9, x0=4e-3, v0=0.3),
           0.2, "x"),
    System("Rössler", "x' = -y - z; y' = x + a*y; z' = b + z*(x - c)",
           dict(a=0.2, b=0.2, c=5.7, x0=4, y0=-5, z0=0.3), 25, "x y z", spread=0.1),
    System("gas oil", "A' = -(k1 + k3)*A^2; Q' = k1*A^2 - k2*Q; A(0) = 1; Q(0) = 0",
           dict(k1=12, k3=1, k2=8), 1, "A Q"),
    System("reversible binding", "C' = kon*(5e-8 - C)*(2e-8 - C) - koff*C; C(0) = 0; "
           "y ~ base + gain*C", dict(kon=4e5, koff=6e-3, base=120, gain=3e10), 300),
    System("gene expression", "m' = where(t < 30, a, 0) - dm*m; p' = k*m - dp*p; "
           "m(0) = 0; p(0) = 0", dict(a=2, dm=0.15, k=0.2, dp=0.02), 200, "m p"),
    System("indirect response", "C' = -ke*C; R' = kin*(1 - C/(IC50 + C)) - kout*R; C(0) = 40; "
           "R(0) = kin/kout", dict(ke=0.3, kin=9, IC50=4, kout=0.3), 30, "C R"),
    System("tumour", "V' = a*V*log(K/V) - where(t > 20, k*exp(-d*(t - 20)), 0)*V",
           dict(a=0.08, K=3000, k=0.3, d=0.15, V0=60), 60, "V"),
    System("two rooms", "A' = (B - A)/t1 + (10*sin(0.2618*t) - A)/t2; B' = (A - B)/t3 + q",
           dict(t1=3, t2=8, t3=20, q=0.4, A0=18, B0=20), 96, "A B"),
    System("falling body", "h' = -v; v' = g - c*v^2; v(0) = 0", dict(g=9.8, c=0.004, h0=900),
           18, "h"),
    System("autocatalysis", "A' = -k1*A - k2*A*B^n; B' = k1*A + k2*A*B^n; B(0) = 1e-6",
           dict(k1=2e-4, k2=0.05, n=1.5, A0=0.8), 900, "A B", spread=0.1),
    System("repressilator", "A' = a/(1 + C^n) - d*A; B' = a/(1 + A^n) - d*B; "
           "C' = a/(1 + B^n) - d*C",
           dict(a=1.5, n=3.5, d=0.12, A0=8, B0=1, C0=0.6), 150, "A B C", spread=0.1),
    System("fast equilibrium", "A' = 2e4*B - kf*A; B' = kf*A - 2e4*B - k*B^2; C' = k*B^2 - kd*C; "
           "B(0) = 0; C(0) = 0", dict(kf=1e4, k=0.8, kd=0.02, A0=2), 100, "A B C", 0.2),
    System("target-mediated", "L' = -kel*L - kon*L*R + koff*P; "
           "R' = 0.11 - 0.0089*R - kon*L*R + koff*P; "
           "P' = kon*L*R - (koff + 0.003)*P; L(0) = 30; R(0) = 12; P(0) = 0",
           dict(kel=0.024, kon=0.6, koff=0.1), 300, "L R P", 0.01),
]  # fmt: skip

# These were written last, and nothing was changed after they were first run.
FRESH = [
    System("Gompertz and a drug", "C' = -ke*C; V' = r*V*log(K/V) - e*C*V; C(0) = 10",
           dict(ke=0.15, r=0.1, K=900, e=0.03, V0=120), 60, "V"),
    System("chemostat", "S' = 0.2*(10 - S) - m*S/(K + S)*X/Y; X' = m*S/(K + S)*X - 0.2*X",
           dict(m=0.7, K=1.5, Y=0.5, S0=9, X0=0.2), 30, "S X"),
    System("SIRS", "S' = w*(1 - S - I) - b*S*I; I' = b*S*I - g*I; S(0) = 0.99; I(0) = 0.01",
           dict(w=0.02, b=0.5, g=0.14), 200, "I"),
    System("toggle switch", "U' = a/(1 + V^2) - d*U; V' = b/(1 + U^2) - d*V",
           dict(a=2.4, b=1.8, d=0.5, U0=0.6, V0=1.4), 20, "U V", spread=0.1),
    System("three in a chain",
           "A' = -k1*A; B' = k1*A - k2*B; C' = k2*B - k3*C^2; B(0) = 0; C(0) = 0",
           dict(k1=0.05, k2=0.015, k3=2e-4, A0=80), 300, "A B C"),
    System("draining tanks",
           "H' = q - a*sqrt(H); G' = a*sqrt(H) - b*sqrt(G); H(0) = 0.1; G(0) = 0.1",
           dict(q=0.02, a=0.025, b=0.018), 400, "H G"),
    System("quasi-steady radical",
           "M' = -kp*M*R; R' = ki*M - 1e7*R^2; M(0) = 5; R(0) = 0; y ~ M + 1e4*R",
           dict(kp=60, ki=0.02), 600, first_time=1e-4),
    System("Oregonator, reduced",
           "X' = 1e3*(X*(1 - X) - f*Z*(X - 0.01)/(X + 0.01)); Z' = r*(X - Z); "
           "X(0) = 0.5; Z(0) = 0.1", dict(f=1.1, r=1), 6, "Z", spread=0.1),
]  # fmt: skip

SETS = {"tuning": TUNING, "later": LATER, "fresh": FRESH}
