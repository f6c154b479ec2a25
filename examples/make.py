"""Makes the synthetic data files that the manual's examples read. It needs only NumPy."""

from pathlib import Path

import numpy as np

HERE = Path(__file__).parent


def write(name, header, *columns, separator=","):
    def cell(value):
        return value if isinstance(value, str) else f"{value:.6g}"

    rows = [separator.join(map(cell, row)) for row in zip(*columns, strict=True)]
    (HERE / name).write_text("\n".join([header, *rows, ""]))


def lorentzian(x, height, center, fwhm):
    return height / (1 + 4 * ((x - center) / fwhm) ** 2)


def decay(random):
    time = np.linspace(0, 4, 41)
    signal = 4 * np.exp(-1.3 * time) + 0.5 + random.normal(0, 0.05, time.size)
    write("decay.csv", "time (s),signal (V)", time, signal.round(3))


def kinetics(random):
    conc = np.tile([0.02, 0.04, 0.07, 0.1, 0.2, 0.35, 0.6, 1.0], 2)
    state = np.repeat(["treated", "control"], 8)
    rate = np.where(state == "treated", 210, 160) * conc / (0.06 + conc) + random.normal(0, 4, 16)
    write("kinetics.csv", "conc,rate,state", conc, rate.round(1), state)


def fluorescence(random):
    channel = np.arange(200)
    response = np.exp(-(((channel - 20) / 4) ** 2))
    glow = np.convolve(np.exp(-0.1 * channel / 2.5), response / response.sum())[: channel.size]
    write("irf.csv", "channel,counts", channel[:50], (1e4 * response[:50]).round())
    write("fluorescence.csv", "channel,counts", channel, random.poisson(5000 * glow + 10))


def raman(random):
    shift = np.arange(900.0, 1200)
    lines = [(900, 1001, 8), (300, 1031, 10), (150, 1155, 14)]
    counts = 200 + 0.2 * (shift - 900) + sum(lorentzian(shift, *line) for line in lines)
    noisy = (counts + random.normal(0, 8, shift.size)).round(1)
    write("raman.txt", "shift (cm-1)\tintensity", shift, noisy, separator="\t")


def doublet(random):
    energy = np.linspace(80, 92, 121)
    lines = lorentzian(energy, 9000, 84, 0.7) + lorentzian(energy, 6750, 87.67, 0.7)
    counts = 500 + lines + 0.003 * np.cumsum(lines)
    write("au4f.csv", "energy (eV),counts", energy, (counts + random.normal(0, 30, 121)).round())


def cube(random):
    row, column = np.mgrid[:12, :16]
    height = 3 + 2 * np.exp(-((row - 5) ** 2 + (column - 9) ** 2) / 20)
    rate = 0.8 + 0.05 * column
    curves = height[..., None] * np.exp(-rate[..., None] * np.linspace(0, 4, 24)) + 0.5
    np.save(HERE / "cube.npy", (curves + random.normal(0, 0.03, curves.shape)).astype("f4"))


def houses(random):
    area, age = random.uniform(40, 200, 60).round(), random.integers(0, 80, 60)
    price = 50 + 2.1 * area - 0.8 * age + random.normal(0, 15, 60)
    write("houses.csv", "lot,area,age,price", np.arange(101, 161), area, age, price.round())


def clicks(random):
    position, seconds = random.integers(1, 11, 200), random.exponential(20, 200).round(1)
    clicked = random.logistic(1 - 0.5 * position + 0.05 * seconds) > 0
    write("clicks.csv", "position,seconds,clicked", position, seconds, clicked.astype(int))


def inhibitors(random):
    dose = np.tile(np.repeat([0, 1, 3, 10, 30, 100, 300, 1000], 3), 2)
    drug = np.repeat(["A", "B"], 24)
    activity = 5 + 95 / (1 + (dose / np.where(drug == "A", 20, 55)) ** 1.1)
    noisy = (activity + random.normal(0, 3.5, 48)).round(1)
    write("inhibitors.csv", "drug,dose (nM),activity (%)", drug, dose, noisy)


def standards(random):
    conc = np.repeat([0, 0.25, 0.5, 1, 2, 4, 8, 16], 2)
    od = 2.4 - 2.35 / (1 + (conc / 4) ** 1.05) + random.normal(0, 0.02, 16)
    write("standards.csv", "conc (ng/mL),od", conc, od.round(3))
    write("samples.csv", "sample,od", ["serum 1", "serum 2", "serum 3"], [0.412, 1.35, 0.904])


def spot(random):
    row, column = (each.ravel() for each in np.mgrid[:20, :26])
    counts = 5 + 50 * np.exp(-((column - 14) ** 2) / 24 - (row - 9) ** 2 / 14)
    write("spot.csv", "column,row,counts", column, row, random.normal(counts, 1.5).round())


def impedance(random):
    frequency = np.geomspace(2, 2e4, 25)
    z = 15 + 1 / (1 / 180 + 2j * np.pi * frequency * 5e-6)
    parts = (random.normal(part, 1.5).round(1) for part in (z.real, z.imag))
    write("impedance.csv", "f (Hz),re (Ω),im (Ω)", frequency, *parts)


def doses(random):
    time = np.tile([0, 0.25, 0.5, 1, 2, 3, 4, 6, 8, 12, 24], 3)
    dose, volume = np.repeat([100, 100, 200], 11), np.repeat([30, 42, 35], 11)
    conc = dose / volume * 1.4 / 1.3 * (np.exp(-0.1 * time) - np.exp(-1.4 * time))
    conc = (conc + random.normal(0, 0.08, time.size)).round(2) + 0.0
    write(
        "doses.csv", "subject,dose,time (h),conc (mg/L)", np.repeat([1, 2, 3], 11), dose, time, conc
    )


if __name__ == "__main__":
    for seed, make in enumerate(
        [
            decay,
            kinetics,
            fluorescence,
            raman,
            doublet,
            cube,
            houses,
            clicks,
            inhibitors,
            standards,
            spot,
            impedance,
            doses,
        ]
    ):
        make(np.random.default_rng(seed))
