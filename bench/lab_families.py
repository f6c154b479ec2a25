"""More families for starts.py: models as laboratories write them, often in their natural units."""

import numpy as np
from start_families import Array, Draw, Drawn, Family


def mesh(**axes: Array) -> dict[str, Array]:
    return dict(zip(axes, (grid.ravel() for grid in np.meshgrid(*axes.values())), strict=True))


def melting(d: Draw) -> Drawn:
    truth = dict(a=d.height(), b=d.offset() / 300, c=3 * d.h, g=d.offset() / 300)
    return {"x": d.grid(283, 363)}, truth | dict(h=d.log(2e5, 6e5), t=d.even(310, 340))


def notch(d: Draw) -> Drawn:
    quality = d.log(1e3, 1e6)
    truth = dict(a=d.height(), b=d.even(0.3, 0.9), q=quality, p=d.even(-0.6, 0.6))
    truth["f"] = d.w * (1 + d.even(-3, 3) / quality)
    return d.x(1 - 8 / quality, 1 + 8 / quality, 100), truth


# fmt: off
LABORATORY = [
    Family("log dose", "b + (t - b)/(1 + 10^((m - x)*n))", lambda d: (
        {"x": d.grid(-10, -4, 10)},
        dict(b=d.offset(), t=d.h * d.even(1.5, 3), m=d.even(-8.5, -5.5),
             n=d.sign() * d.log(0.6, 2.5)))),
    Family("five-parameter logistic", "b + (a - b)/(1 + (x/k)^n)^g", lambda d: (
        d.doses(), dict(b=d.offset(), a=2 * d.h, k=d.w * d.log(0.2, 3), n=d.log(0.8, 3),
                        g=d.log(0.4, 2.5)))),
    Family("biphasic dose", "b + a*(f/(1 + (k/x)^n) + (1 - f)/(1 + (q/x)^m))", lambda d: (
        {"x": d.w * 10 ** d.grid(-3, 3)},
        dict(b=d.offset(), a=d.height(), f=d.even(0.3, 0.7), k=d.w * d.log(0.01, 0.1),
             n=d.log(1, 2), q=d.w * d.log(10, 100), m=d.log(1, 2)))),
    Family("hormesis", "c + (a - c + f*x)/(1 + exp(n*(log(x) - log(k))))", lambda d: (
        d.doses(), dict(c=0.1 * d.height(), a=d.h, f=d.h / d.w * d.log(0.5, 3),
                        n=d.even(1.6, 3), k=d.w * d.log(0.5, 3)))),
    Family("two pKa", "(a + b*10^(x - p) + c*10^(2*x - p - q))/(1 + 10^(x - p) + 10^(2*x - p - q))",
           lambda d: ({"x": d.grid(2, 12)}, dict(a=d.offset(), b=2 * d.h, c=d.offset(),
                                                 p=d.even(3.5, 6), q=d.even(7.5, 10.5)))),
    Family("melting", "(a + b*x + (c + g*x)*exp(h/8.314*(1/t - 1/x)))"
                      "/(1 + exp(h/8.314*(1/t - 1/x)))", melting),
    Family("chevron", "log(a*exp(-m*x) + b*exp(n*x))", lambda d: (
        {"x": d.grid(0, 8, 20)},
        dict(a=d.log(50, 5000), m=d.even(1.5, 3), b=d.log(1e-4, 1e-2), n=d.even(0.6, 1.3)))),
    Family("Adair", "a*(k*x + 2*k*q*x^2)/(2*(1 + k*x + k*q*x^2))", lambda d: (
        d.doses(), dict(a=d.height(), k=d.log(0.3, 10) / d.w, q=d.log(0.1, 3) / d.w))),
    Family("BET", "a*c*x/(p - x)/(1 + (c - 1)*x/p)", lambda d: (
        d.x(0.02, 0.8, 15), dict(a=d.height(), c=d.log(10, 300), p=d.w * d.even(0.95, 1.2)))),
    Family("sensorgram", "where(x < t, a*(1 - exp(-k*x)), a*(1 - exp(-k*t))*exp(-q*(x - t)))",
           lambda d: (d.x(fewest=80), dict(a=d.height(), t=d.w * d.even(0.25, 0.6),
                                           k=d.log(4, 30) / d.w, q=d.log(0.5, 8) / d.w))),
    Family("lagged absorption", "a*(exp(-k*max(x - t, 0)) - exp(-q*max(x - t, 0)))", lambda d: (
        d.x(), dict(a=d.height(), t=d.w * d.even(0.03, 0.2), k=d.log(2, 5) / d.w,
                    q=d.log(12, 40) / d.w))),
    Family("Avrami", "c + a*(1 - exp(-k*x^n))", lambda d: (
        d.x(0.01), dict(c=d.offset(), a=d.height(), n=(n := d.even(1, 4)),
                        k=(d.w * d.even(0.2, 0.6)) ** -n))),
    Family("Baranyi", "c + k*(x + log(exp(-k*x) + exp(-k*t) - exp(-k*(x + t)))/k)"
                      " - log(1 + (exp(k*x)*(exp(-k*x) + exp(-k*t) - exp(-k*(x + t))) - 1)"
                      "/exp(m - c))", lambda d: (
        d.x(fewest=15), dict(c=d.even(4, 9), m=d.even(18, 22), k=d.even(25, 45) / d.w,
                             t=d.w * d.even(0.1, 0.3)))),
    Family("raw Arrhenius", "a*x^n*exp(-q/(8.314*x))", lambda d: (
        {"x": d.grid(300, 900, 12)}, dict(a=d.log(1e3, 1e13), n=d.even(0, 2), q=d.log(1e4, 6e4)))),
    Family("Vogel-Fulcher", "a*exp(b/(x - t))", lambda d: (
        {"x": d.grid(280, 400, 12)}, dict(a=d.h, b=d.log(200, 900), t=d.even(120, 220)))),
    Family("thermal quenching", "a/(1 + b*exp(-p/(8.617e-5*x)) + c*exp(-q/(8.617e-5*x)))",
           lambda d: ({"x": d.grid(10, 300)}, dict(a=d.h, b=d.log(1, 5), p=d.log(0.004, 0.01),
                                                   c=d.log(1e3, 1e4), q=d.even(0.1, 0.15)))),
    Family("Varshni", "g - a*x^2/(x + b)", lambda d: (
        {"x": d.grid(4, 300, 12)}, dict(g=d.even(1, 3), a=d.log(3e-4, 9e-4), b=d.log(80, 600)))),
    Family("diode", "a*(exp(x/(n*0.02585)) - 1) + x/r", lambda d: (
        {"x": d.grid(-0.3, 0.7)},
        dict(n=(n := d.even(1, 2)), a=1e-2 * np.exp(-0.7 / (n * 0.02585)), r=d.log(200, 2000)))),
    Family("Cole-Cole", "c + a*(1 + (x*t)^b*cos(pi*b/2))"
                        "/(1 + 2*(x*t)^b*cos(pi*b/2) + (x*t)^(2*b))", lambda d: (
        {"x": d.w * 10 ** d.grid(-3, 3)},
        dict(c=d.height(), a=d.height(), t=d.log(0.05, 20) / d.w, b=d.even(0.5, 0.95)))),
    Family("notch resonator", "a*sqrt(((1 - b*cos(p))^2 + (2*q*(x/f - 1) - b*sin(p))^2)"
                              "/(1 + 4*q^2*(x/f - 1)^2))", notch),
    Family("derivative line", "c - a*(x - m)/(s^2 + (x - m)^2)^2"
                              " + b*(s^2 - (x - m)^2)/(s^2 + (x - m)^2)^2", lambda d: (
        d.x(30, 31, 80), dict(c=d.offset(), m=d.w * d.even(30.2, 30.8),
                              s=(s := d.w * d.log(0.02, 0.1)), a=d.height() * s**3,
                              b=0.3 * d.offset() * s**2))),
    Family("hyperfine triplet", "c*(1 - a*(1/(1 + ((x - m)/s)^2) + 1/(1 + ((x - m - h)/s)^2)"
                                " + 1/(1 + ((x - m + h)/s)^2)))", lambda d: (
        d.x(100, 101, 150), dict(c=d.h, a=d.log(0.01, 0.2), m=d.w * d.even(100.35, 100.65),
                                 s=d.w * d.log(0.01, 0.03), h=d.w * d.even(0.08, 0.25)))),
    Family("Ramsey", "c + a*exp(-(x/t)^n)*cos(2*pi*f*x + p)", lambda d: (
        d.x(fewest=100), dict(c=d.offset(), a=d.height(), t=d.w * d.even(0.2, 0.8),
                              n=d.even(1, 2.5), f=d.log(3, 25) / d.w, p=d.phase()))),
    Family("damped chirp", "a*exp(-x/t)*cos(2*pi*(f + b*x)*x + p) + c", lambda d: (
        d.x(fewest=200), dict(a=d.height(), t=d.w * d.log(0.3, 2), f=(f := d.log(8, 30) / d.w),
                              b=f * d.even(-0.3, 0.6) / d.w, p=d.phase(), c=d.offset()))),
    Family("step response", "a*(1 - exp(-z*v*x)*sin(v*sqrt(1 - z^2)*x + p)/sqrt(1 - z^2))",
           lambda d: (d.x(fewest=80), dict(a=d.height(), z=(z := d.log(0.05, 0.6)),
                                           v=d.log(15, 80) / d.w, p=float(np.arccos(z))))),
    Family("quantum oscillations", "a*exp(-b/x)*cos(2*pi*f/x + p)*sqrt(x) + c + g*x^2", lambda d: (
        d.x(0.3, 1, 300), dict(a=d.height() / d.w**0.5, b=d.w * d.log(0.5, 2), p=d.phase(),
                               f=d.w * d.log(3, 12), c=d.offset(), g=d.offset() / d.w**2))),
    Family("sphere scattering", "log(a*((sin(x*r) - x*r*cos(x*r))/(x*r)^3)^2 + c)", lambda d: (
        d.x(0.02, 1, 100), dict(a=d.h, r=d.log(8, 30) / d.w, c=d.h * d.log(1e-5, 1e-3)))),
    Family("pump-probe", "c + a*exp((s/t)^2/2 - (x - m)/t)*(1 + erf(((x - m)/s - s/t)/sqrt(2)))"
                         " + b*(1 + erf((x - m)/(s*sqrt(2))))", lambda d: (
        d.x(-0.2, 1, 120), dict(c=0.1 * d.offset(), a=d.sign() * d.height(), b=0.4 * d.offset(),
                                m=d.w * d.even(-0.05, 0.1), s=d.w * d.log(0.01, 0.03),
                                t=d.w * d.log(0.06, 0.3)))),
    Family("Omori", "a/(x + t)^p + c", lambda d: (
        {"x": d.w * 10 ** d.grid(-3, 1)},
        dict(p=(p := d.even(0.7, 1.5)), a=d.h * d.w**p, t=d.w * d.log(0.005, 0.1), c=d.height()))),
    Family("critical divergence", "a*abs(x - t)^(-g) + c", lambda d: (
        d.x(1.01, 1.5), dict(g=(g := d.even(0.3, 1.4)), a=d.h * d.w**g, t=d.w * d.even(0.97, 1),
                             c=d.offset()))),
    Family("broken power law", "a*(x/m)^(-p)*(1 + (x/m)^(1/s))^((p - q)*s)", lambda d: (
        d.doses(), dict(a=d.h, m=d.w * d.log(0.2, 5), p=d.even(-1, -0.2), q=d.even(0.5, 2),
                        s=d.log(0.15, 0.8)))),
    Family("Hertz contact", "c + b*x + a*max(x - m, 0)^1.5", lambda d: (
        d.x(2, 3), dict(c=d.offset(), b=0.05 * d.offset() / d.w, a=d.h / d.w**1.5,
                        m=d.w * d.even(2.3, 2.85)))),
    Family("three segments", "where(x < m, c + a*(x - m), where(x < n, c + b*(x - m),"
                             " c + b*(n - m) + g*(x - n)))", lambda d: (
        d.x(10, 11), dict(m=d.w * d.even(10.15, 10.4), n=d.w * d.even(10.6, 10.85), c=d.offset(),
                          a=d.offset() / d.w, b=d.sign() * 3 * d.h / d.w, g=d.offset() / d.w))),
    Family("bi-substrate", "a*u*v/(k*q + q*u + p*v + u*v)", lambda d: (
        mesh(u=d.w * np.geomspace(0.1, 10, 6),
             v=(w := d.log(1e-3, 1e3)) * np.geomspace(0.1, 10, 5)),
        dict(a=d.h, k=d.w * d.log(0.3, 3), q=w * d.log(0.3, 3), p=d.w * d.log(0.3, 3)))),
    Family("rate law", "a*exp(-q/(8.314*t))*u^m/(1 + k*u)^2", lambda d: (
        mesh(t=np.linspace(450, 520, 5), u=d.w * np.geomspace(0.1, 10, 7)),
        dict(a=d.log(1e5, 1e12), q=d.log(4e4, 1.2e5), m=d.even(0.7, 1.5), k=d.log(0.3, 2) / d.w))),
    Family("chevron pattern", "c + a*g^2/(g^2 + (u - m)^2)*sin(pi*v*sqrt(g^2 + (u - m)^2))^2",
           lambda d: (mesh(u=d.w * np.linspace(490, 510, 21), v=np.linspace(0, 1, 40) / d.w),
                      dict(c=d.offset(), a=d.height(), g=d.w * d.even(2, 5),
                           m=d.w * d.even(496, 504)))),
    Family("Sips", "a*(k*x)^n/(1 + (k*x)^n) + b*x", lambda d: (
        d.doses(), dict(a=d.height(), k=d.log(0.3, 10) / d.w, n=d.log(0.5, 2),
                        b=d.height() / (200 * d.w)))),
    Family("bell-shaped dose", "c + a/((1 + 10^(n*(p - x)))*(1 + 10^(m*(x - q))))", lambda d: (
        {"x": d.grid(-11, -3, 20)}, dict(c=d.offset(), a=d.height(), p=d.even(-9.5, -8),
                                         q=d.even(-6, -4.5), n=d.log(0.8, 2), m=d.log(0.8, 2)))),
    Family("calorimetry", "h/2*(1 + (1 - x/n - r)/sqrt((1 + x/n + r)^2 - 4*x/n)) + c", lambda d: (
        {"x": d.grid(0.05, 3, 15)}, dict(h=-d.height(), n=d.even(0.7, 2), r=d.log(0.003, 0.1),
                                         c=0.05 * d.offset()))),
    Family("allosteric", "a*(x/k*(1 + x/k)^3)/(l + (1 + x/k)^4)", lambda d: (
        d.doses(), dict(a=d.height(), k=d.w * d.log(0.05, 0.5), l=d.log(30, 1e4)))),
    Family("Boltzmann current", "g*(x - r)/(1 + exp((m - x)/s))", lambda d: (
        {"x": d.grid(-90, 60, 15)},
        dict(g=d.h, r=d.even(35, 70), m=d.even(-45, -5), s=d.even(3, 10)))),
    Family("channel gating", "a*(1 - exp(-x/s))^3*(f + (1 - f)*exp(-x/t))", lambda d: (
        d.x(fewest=100), dict(a=-d.height(), s=d.w * d.log(0.01, 0.05), f=d.even(0, 0.3),
                              t=d.w * d.log(0.1, 0.4)))),
    Family("burst", "v*x + (u - v)*(1 - exp(-k*x))/k + c", lambda d: (
        d.x(), dict(v=0.2 * d.height() / d.w, u=5 * d.h / d.w, k=d.log(4, 30) / d.w,
                    c=d.offset()))),
    Family("autocatalysis", "a*(1 - (k/q + 1)/(1 + k/q*exp((k + q)*x)))", lambda d: (
        d.x(), dict(a=d.height(), k=d.log(0.01, 0.5) / d.w, q=d.log(10, 25) / d.w))),
    Family("consecutive steps", "c + a*(1 + (k*exp(-q*x) - q*exp(-k*x))/(q - k))", lambda d: (
        d.x(fewest=60), dict(c=d.offset(), a=d.height(), k=d.log(3, 6) / d.w,
                             q=d.log(12, 30) / d.w))),
    Family("inversion recovery", "abs(a*(1 - b*exp(-x/t)))", lambda d: (
        d.x(fewest=12), dict(a=d.height(), b=d.even(1.6, 2), t=d.w * d.log(0.1, 0.4)))),
    Family("relaxation dispersion", "r + p/k*(1 - 4*x/k*tanh(k/(4*x)))", lambda d: (
        {"x": d.grid(25, 1000, 12)},
        dict(r=d.even(5, 20), k=(k := d.log(400, 3000)), p=k * d.log(3, 30)))),
    Family("Kubo-Toyabe", "a*(1/3 + 2/3*(1 - (g*x)^2)*exp(-(g*x)^2/2))*exp(-k*x) + c", lambda d: (
        d.x(fewest=60), dict(a=d.height(), g=d.log(4, 15) / d.w, k=d.log(0.2, 2) / d.w,
                             c=0.2 * d.offset()))),
    Family("two stretched", "a*exp(-(x/s)^p) + b*exp(-(x/t)^q)", lambda d: (
        {"x": d.w * 10 ** d.grid(-4, 2, 60)},
        dict(a=d.height(), s=d.w * d.log(1e-3, 1e-2), p=d.even(0.7, 1.2), b=d.height(),
             t=d.w * d.log(0.5, 10), q=d.even(0.4, 0.9)))),
    Family("Mott hopping", "log(a) + (t/x)^p", lambda d: (
        {"x": d.grid(4, 100)}, dict(a=d.h, t=d.log(1e3, 1e5), p=d.even(0.25, 0.5)))),
    Family("Einstein heat", "g*x + a*(t/x)^2*exp(t/x)/(exp(t/x) - 1)^2", lambda d: (
        {"x": d.grid(5, 300)}, dict(g=d.h * 1e-3, a=d.h, t=d.log(60, 500)))),
    Family("Curie-Weiss", "c + a/(x - t) + b*exp(-g/x)/x", lambda d: (
        {"x": d.grid(2, 300, 60)},
        dict(c=1e-3 * d.offset(), a=0.1 * d.h, t=-d.log(0.5, 10), b=10 * d.h, g=d.log(50, 200)))),
    Family("Langevin", "a*(1/tanh(x/s) - s/x) + b*x", lambda d: (
        d.x(0.003), dict(a=d.height(), s=d.w * d.log(0.02, 0.2), b=0.2 * d.offset() / d.w))),
    Family("worm-like chain", "a*(1/(4*(1 - x/l)^2) - 1/4 + x/l) + c", lambda d: (
        d.x(), dict(a=d.h, l=d.w * d.even(1.03, 1.3), c=d.offset()))),
    Family("beam waist", "s*sqrt(1 + ((x - m)/z)^2)", lambda d: (
        d.x(3, 4, 10), dict(s=d.h, m=d.w * d.even(3.2, 3.8), z=d.w * d.log(0.03, 0.3)))),
    Family("Sellmeier", "sqrt(1 + a*x^2/(x^2 - p) + b*x^2/(x^2 - q))", lambda d: (
        {"x": d.grid(0.25, 3)},
        dict(a=d.even(1, 2), p=d.log(0.005, 0.03), b=d.even(0.7, 1.2), q=d.log(50, 150)))),
    Family("avoided crossing", "(f + m + b*x)/2 + sqrt((f - m - b*x)^2/4 + g^2)", lambda d: (
        d.x(), dict(f=50 * d.h, m=d.h * d.even(49.3, 49.7), b=d.h / d.w,
                    g=d.h * d.log(0.02, 0.2)))),
    Family("flux arch", "a*sqrt(abs(cos(pi*(x - m)/t))) - c", lambda d: (
        d.x(fewest=60), dict(a=d.h, m=d.w * d.even(0, 0.3), t=d.w * d.log(0.3, 1.5),
                             c=0.05 * d.h))),
    Family("resonator phase", "p + 2*atan(2*q*(1 - x/f)) - t*(x - f)", lambda d: (
        d.x(1000, 1001, 100), dict(p=d.phase(), q=d.log(5e3, 5e4), f=d.w * d.even(1000.3, 1000.7),
                                   t=d.even(0, 3) / d.w))),
    Family("two ringdowns", "a*exp(-x/s)*sin(2*pi*f*x + p) + b*exp(-x/t)*sin(2*pi*g*x + q)",
           lambda d: (d.x(fewest=200), dict(
               a=d.height(), s=d.w * d.log(0.1, 1), f=(f := d.log(8, 30) / d.w), p=d.phase(),
               b=d.height(), t=d.w * d.log(0.1, 1), g=f * d.even(1.15, 2), q=d.phase()))),
    Family("wave packet", "a*exp(-((x - m)/s)^2)*cos(v*(x - m) + b*(x - m)^2 + p)", lambda d: (
        d.x(fewest=200), dict(a=d.height(), m=d.w * d.even(0.35, 0.65), s=d.w * d.log(0.08, 0.2),
                              v=d.log(60, 200) / d.w, b=d.even(-150, 150) / d.w**2, p=d.phase()))),
    Family("modulated tone", "a*sin(v*x + b*sin(q*x + r) + p)", lambda d: (
        d.x(fewest=300), dict(a=d.height(), v=d.log(100, 300) / d.w, b=d.even(0.3, 1.5),
                              q=d.log(10, 30) / d.w, r=d.phase(), p=d.phase()))),
    Family("film fringes", "c + a*cos(4*pi*t*(1.5 + b/x^2)/x)", lambda d: (
        {"x": d.grid(400, 900, 200)},
        dict(c=d.h, a=0.2 * d.height(), t=d.log(500, 3000), b=d.log(3e3, 2e4)))),
    Family("spin doublet", "a*(1/(1 + ((x - m)/s)^2) + 0.5/(1 + ((x - m - h)/s)^2)) + c + b*x",
           lambda d: (d.x(20, 21, 100), dict(
               a=d.height(), m=d.w * d.even(20.2, 20.5), s=d.w * d.log(0.015, 0.05),
               h=d.w * d.even(0.08, 0.3), c=d.offset(), b=0.1 * d.offset() / d.w))),
    Family("cut-off power law", "a*(x - m)^(-g)*exp(-x/t)", lambda d: (
        d.x(0.02), dict(g=(g := d.even(0.3, 1.5)), a=d.h * d.w**g, m=-d.w * d.log(0.01, 0.1),
                        t=d.w * d.log(0.2, 1)))),
    Family("bleach and recovery", "where(x < m, c, c - a*(f*exp(-(x - m)/t) + 1 - f))", lambda d: (
        d.x(fewest=60), dict(c=d.h, m=d.w * d.even(0.1, 0.3), a=d.h * d.even(0.4, 0.9),
                             f=d.even(0.4, 0.9), t=d.w * d.log(0.05, 0.3)))),
    Family("hardening", "where(x < s/k, k*x, s + h*max(x - s/k, 1e-300)^n)", lambda d: (
        d.x(fewest=60), dict(s=d.h, k=d.h / (d.w * d.even(0.08, 0.3)), n=(n := d.even(0.3, 0.7)),
                             h=d.height() / d.w**n))),
    Family("pulse", "c + where(abs(x - m) < s, a, 0) + b*x", lambda d: (
        d.x(fewest=60), dict(c=d.offset(), m=d.w * d.even(0.3, 0.7), s=d.w * d.log(0.04, 0.2),
                             a=d.sign() * d.height(), b=0.3 * d.offset() / d.w))),
    Family("scaling law", "c + a/u^p + b/v^q", lambda d: (
        mesh(u=np.geomspace(1e7, 1e10, 7), v=np.geomspace(1e9, 1e12, 6)),
        dict(c=d.even(1, 2), p=(p := d.even(0.25, 0.5)), a=1e7**p, q=(q := d.even(0.2, 0.4)),
             b=1e9**q))),
    Family("creep", "a*u^n*exp(-q/(8.314*t))*(1 - exp(-v/s))", lambda d: (
        mesh(u=np.geomspace(50, 200, 4), t=np.linspace(800, 950, 4), v=d.w * np.arange(1.0, 6)),
        dict(a=d.log(1e-3, 1e5), n=d.even(2, 5), q=d.even(1e5, 2.5e5), s=d.w * d.log(0.8, 3)))),
]
# fmt: on
