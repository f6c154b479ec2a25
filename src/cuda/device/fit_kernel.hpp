// One whole fit on the GPU, run by a team of 1 to 32 threads of a warp. The team shares out the
// rows and adds up their Gram matrix; each member then takes the same step, so that none waits or
// diverges. The `Curve` is written by cuda/source.cpp, and this file is compiled only with it.
#pragma once

#include "cuda/device/launch.hpp"
#include "kernel/special.hpp"

namespace talweg {

/// A number for which zero times anything, and zero over anything, are zero.
template <class N>
struct ZeroWins {
  TALWEG_KERNEL explicit ZeroWins(N number) : value(number) {}
  TALWEG_KERNEL explicit operator N() const { return value; }

  TALWEG_KERNEL ZeroWins operator-() const { return ZeroWins(-value); }
  TALWEG_KERNEL ZeroWins operator-(ZeroWins b) const { return ZeroWins(value - b.value); }
  TALWEG_KERNEL ZeroWins operator*(ZeroWins b) const {
    return ZeroWins(value == 0 || b.value == 0 ? N(0) : value * b.value);
  }
  TALWEG_KERNEL ZeroWins operator/(ZeroWins b) const {
    return ZeroWins(value == 0 ? value : value / b.value);
  }
  friend TALWEG_KERNEL ZeroWins fma(ZeroWins a, ZeroWins b, ZeroWins c) {
    return ZeroWins((a * b).value + c.value);
  }

  N value;
};

template <class Stored>
TALWEG_KERNEL Stored read_number(const DeviceArray& array, int fit, int row) {
  return reinterpret_cast<const Stored*>(array.address)[fit * array.step + row];
}

/// One fit's rows, as one member of its team sees them.
template <class Curve>
struct TeamRows {
  using N = typename Curve::N;

  const Launch& launch;
  const SmallFitRules& rules;
  int fit;
  bool has_gaps;

  /// Every member gets the same bits, since each pair adds the same two numbers.
  [[nodiscard]] TALWEG_KERNEL N total(N share) const {
    const unsigned members = (0xffffffffU >> (32 - Curve::team))
                             << (threadIdx.x % 32 / Curve::team * Curve::team);
    for (int distance = Curve::team / 2; distance > 0; distance /= 2)
      share += __shfl_xor_sync(members, share, distance);
    return share;
  }

  [[nodiscard]] TALWEG_KERNEL N survey(const N* column) const {
    N zero = 0;
    for (int k = 0; k < Curve::columns; ++k) zero += N(0) * column[k];
    return survey_row(rules, column[Curve::response], column[Curve::error_column], zero);
  }

  template <class Visit>
  TALWEG_KERNEL void visit_row(int row, Visit& visit) const {
    N column[Curve::columns] = {};
    Curve::load(launch, fit, row, column);
    if (!has_gaps || !(survey(column) < 0)) visit(column);
  }

  template <class Visit>
  TALWEG_KERNEL void for_each(Visit visit) const {
    for (int row = threadIdx.x % Curve::team; row < launch.points; row += Curve::team)
      visit_row(row, visit);
  }

  TALWEG_KERNEL static void add_products(const N* folded, N* gram) {
    for (int j = 0; j <= Curve::size; ++j) {
      for (int i = 0; i <= j; ++i) gram[packed(i, j)] += folded[i] * folded[j];
    }
  }

  TALWEG_KERNEL void finish_products(const N* factors, N* gram) const {
    for (int j = 0; j <= Curve::size; ++j) {
      for (int i = 0; i <= j; ++i)
        gram[packed(i, j)] = total(gram[packed(i, j)]) * factors[i] * factors[j];
    }
  }
};

/// Stands in for TeamRows in a fold that keeps only the residuals, so the compiler drops the
/// derivatives. Each member takes a run of rows, and enough before it to find their neighbours.
template <class Curve>
struct SerialRows {
  using N = typename Curve::N;

  const TeamRows<Curve>& rows;
  N unit;
  SerialTest<N>& test;
  int& taken;

  template <class Visit>
  TALWEG_KERNEL void for_each(Visit visit) const {
    constexpr int reach = serial_group * serial_group;
    const int points = rows.launch.points;
    const int run = (points + Curve::team * reach - 1) / (Curve::team * reach) * reach;
    const int first = static_cast<int>(threadIdx.x % Curve::team) * run;
    const int end = first < points ? smaller(first + run, points) : 0;
    for (int row = larger(first - reach, 0); row < end; ++row) {
      if (row == first) {
        for (SerialSums<N>& sums : test.sums) sums = {};
      }
      rows.visit_row(row, visit);
    }
  }

  TALWEG_KERNEL void add_products(const N* folded, N* /*gram*/) const {
    test.add(folded[Curve::size] * unit, taken++);
  }
  TALWEG_KERNEL static void finish_products(const N* /*factors*/, N* /*gram*/) {}
  [[nodiscard]] TALWEG_KERNEL static N total(N share) { return share; }
};

template <class Curve, class N>
TALWEG_KERNEL SerialTest<N> test_serial(const N* slots, const TeamRows<Curve>& rows, N unit) {
  SerialTest<N> test = {};
  int taken = 0;
  N unused[triangle_size(Curve::size + 1)];
  Curve::template fold<N>(slots, SerialRows<Curve>{rows, unit, test, taken}, unused);
  for (SerialSums<N>& sums : test.sums)
    sums = {rows.total(sums.products), rows.total(sums.squared_products), rows.total(sums.squares)};
  return test;
}

template <class Curve>
struct LaunchLimits {
  using N = typename Curve::N;

  const Launch& launch;

  [[nodiscard]] TALWEG_KERNEL N lower(int i) const { return N(launch.lower[i]); }
  [[nodiscard]] TALWEG_KERNEL N upper(int i) const { return N(launch.upper[i]); }
  [[nodiscard]] TALWEG_KERNEL static N damped(int /*i*/) { return 1; }
  [[nodiscard]] TALWEG_KERNEL static Linearity linearity(int i) {
    if ((Curve::heights >> i & 1) != 0) return Linearity::height;
    return (Curve::plain >> i & 1) != 0 ? Linearity::plain : Linearity::none;
  }

  /// In single precision a bound is rounded, and a parameter that ends on it must not be.
  [[nodiscard]] TALWEG_KERNEL double exactly(int i, N value) const {
    if (value == lower(i)) return launch.lower[i];
    return value == upper(i) ? launch.upper[i] : static_cast<double>(value);
  }
};

/// Returns the cost, or NaN if a derivative is not finite.
template <class Curve, class N>
TALWEG_KERNEL N fold_at(const N* slots, const TeamRows<Curve>& rows, N* gram) {
  const auto trace = [&] {
    N sum = 0;
    for (int i = 0; i <= Curve::size; ++i) sum += gram[packed(i, i)];
    return sum;
  };
  N cost = Curve::template fold<N>(slots, rows, gram);
  if (is_finite(cost) && !is_finite(trace()))
    cost = Curve::template fold<ZeroWins<N>>(slots, rows, gram);
  return cost + N(0) * trace();
}

template <class Curve>
TALWEG_KERNEL void run_fit(const Launch& launch) {
  using N = typename Curve::N;
  constexpr int size = Curve::size;
  constexpr int entries = triangle_size(size + 1);
  const int index = static_cast<int>((blockIdx.x * blockDim.x + threadIdx.x) / Curve::team);
  if (index >= launch.fits) return;
  SmallFitRules rules = launch.rules;
  Curve::fix_rules(rules);

  SmallFit<N, FixedSize<size>, N[size], N[entries]> fit = {};
  TeamRows<Curve> rows = {launch, rules, index, false};
  rows.for_each([&](const N* column) {
    const N square = rows.survey(column);
    fit.rows += square < 0 ? N(0) : N(1);
    fit.data_squared += square < 0 ? N(0) : square;
  });
  fit.rows = rows.total(fit.rows);
  fit.data_squared = rows.total(fit.data_squared);
  rows.has_gaps = fit.rows < N(launch.points);

  N slots[Curve::slots];
  for (int k = 0; k < Curve::slots; ++k)
    slots[k] = N(read_number<double>(launch.slots[k], index, 0));
  for (int i = 0; i < size; ++i) fit.lm.trial[i] = slots[i];
  fit.phase = N(launch.first_phase);
  const LaunchLimits<Curve> limits = {launch};
  while (fit.phase < N(FitPhase::verified)) {
    for (int i = 0; i < size; ++i) slots[i] = fit.lm.trial[i];
    N seen[entries];
    const N cost = fold_at(slots, rows, seen);
    advance_fit(fit, seen, cost, limits, rules);
  }

  for (int i = 0; i < size; ++i) slots[i] = within(limits, i, fit.lm.point[i] + fit.lm.step[i]);
  const N structure = has_residuals<N>(fit)
                          ? test_serial(slots, rows, 1 / sqrt(fit.data_squared)).evidence(fit.rows)
                          : N(0);

  if (threadIdx.x % Curve::team != 0) return;
  double* record = reinterpret_cast<double*>(launch.records) +
                   static_cast<unsigned long long>(index) * launch.record_width;
  record[FitRecord::structure] = structure;
  record_fit<N>(fit, limits, rules, [&](int place, N value) {
    const int i = place - FitRecord::point;
    record[place] = i >= 0 && i < size ? limits.exactly(i, value) : static_cast<double>(value);
  });
}

}  // namespace talweg
