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

/// One fit's `Rows` (see kernel/whole_fit.hpp), as one member of its team sees them. The model's
/// values are not stored: each visit that reads them evaluates them again.
template <class Curve>
struct TeamRows {
  using N = typename Curve::N;

  const Launch& launch;
  const SmallFitRules& rules;
  int place;
  /// In the batch.
  unsigned long long number;
  bool has_gaps;
  N slots[Curve::slots];

  template <class Stored>
  [[nodiscard]] TALWEG_KERNEL N read(const DeviceArray& array, int row) const {
    const unsigned long long fit = array.is_gathered ? place : number;
    return N(reinterpret_cast<const Stored*>(array.address)[fit * array.step + row]);
  }
  [[nodiscard]] TALWEG_KERNEL N given(int k) const {
    const DeviceArray& array = launch.slots[k];
    return array.is_float ? read<float>(array, 0) : read<double>(array, 0);
  }
  [[nodiscard]] TALWEG_KERNEL double exactly(int i) const {
    if (slots[i] == N(launch.lower[i])) return launch.lower[i];
    return slots[i] == N(launch.upper[i]) ? launch.upper[i] : static_cast<double>(slots[i]);
  }
  template <class Stored, class Value>
  TALWEG_KERNEL void write(Stored* map, Value value) const {
    if (threadIdx.x % Curve::team == 0) map[place] = static_cast<Stored>(value);
  }
  [[nodiscard]] TALWEG_KERNEL N& scale() { return slots[Curve::scale_slot]; }
  TALWEG_KERNEL void expect(N count) { has_gaps = count < N(launch.points); }
  TALWEG_KERNEL static void predict() {}
  [[nodiscard]] TALWEG_KERNEL static bool is_sparse(bool /*busy*/) { return false; }

  /// Every member gets the same bits, since each pair combines the same two numbers.
  template <class Combine>
  [[nodiscard]] TALWEG_KERNEL static N reduce(N share, Combine combine) {
    const unsigned members = (0xffffffffU >> (32 - Curve::team))
                             << (threadIdx.x % 32 / Curve::team * Curve::team);
    for (int distance = Curve::team / 2; distance > 0; distance /= 2)
      share = combine(share, __shfl_xor_sync(members, share, distance));
    return share;
  }
  [[nodiscard]] TALWEG_KERNEL static N total(N share) {
    return reduce(share, [](N a, N b) { return a + b; });
  }
  [[nodiscard]] TALWEG_KERNEL static N greatest(N share) {
    return reduce(share, [](N a, N b) { return larger(a, b); });
  }

  /// Calls `visit(row, columns)`, unless the row is left out.
  template <class Visit>
  TALWEG_KERNEL void load_row(int row, Visit visit) const {
    N column[Curve::columns] = {};
    Curve::load(*this, row, column);
    if (has_gaps) {
      N zero = 0;
      for (const N entry : column) zero += N(0) * entry;
      if (precision_in_row(rules, column[Curve::error_column], zero) < 0) return;
    }
    visit(row, column);
  }
  template <class Visit>
  TALWEG_KERNEL void for_columns(Visit visit) const {
    for (int row = threadIdx.x % Curve::team; row < launch.points; row += Curve::team)
      load_row(row, visit);
  }
  [[nodiscard]] TALWEG_KERNEL Row<N> row_of(int row, const N* column) const {
    return {row, column[Curve::response],
            precision_in_row(rules, column[Curve::error_column], N(0)),
            Curve::template predict<N>(slots, column)};
  }
  template <class Visit>
  TALWEG_KERNEL void for_each(Visit visit) const {
    for_columns([&](int row, const N* column) { visit(row_of(row, column)); });
  }

  /// Each member takes a run of rows, and enough before it to find their neighbours.
  template <class Visit, class Restart>
  TALWEG_KERNEL void in_order(Visit visit, Restart restart) const {
    constexpr int reach = serial_group * serial_group;
    const int run = (launch.points + Curve::team * reach - 1) / (Curve::team * reach) * reach;
    const int first = static_cast<int>(threadIdx.x % Curve::team) * run;
    const int end = first < launch.points ? smaller(first + run, launch.points) : 0;
    for (int row = larger(first - reach, 0); row < end; ++row) {
      if (row == first) restart();
      load_row(row, [&](int, const N* column) { visit(row_of(row, column)); });
    }
  }

  TALWEG_KERNEL static void add_products(const N* folded, N* gram) {
    for (int j = 0; j <= Curve::size; ++j) {
      for (int i = 0; i <= j; ++i) gram[packed(i, j)] += folded[i] * folded[j];
    }
  }
  TALWEG_KERNEL static void finish_products(const N* factors, N* gram) {
    for (int j = 0; j <= Curve::size; ++j) {
      for (int i = 0; i <= j; ++i)
        gram[packed(i, j)] = total(gram[packed(i, j)]) * factors[i] * factors[j];
    }
  }
  TALWEG_KERNEL N fold(int /*size*/, N* gram, bool /*busy*/) const {
    const auto trace = [&] {
      N sum = 0;
      for (int i = 0; i <= Curve::size; ++i) sum += gram[packed(i, i)];
      return sum;
    };
    N cost = Curve::template fold<N>(slots, *this, gram);
    if (is_finite(cost) && !is_finite(trace()))
      cost = Curve::template fold<ZeroWins<N>>(slots, *this, gram);
    return cost + N(0) * trace();
  }
};

template <class Curve>
TALWEG_KERNEL void run_fit(const Launch& launch) {
  using N = typename Curve::N;
  constexpr int size = Curve::size;
  const int place = static_cast<int>((blockIdx.x * blockDim.x + threadIdx.x) / Curve::team);
  if (place >= launch.fits) return;
  SmallFitRules rules = launch.rules;
  Curve::fix_rules(rules);
  TeamRows<Curve> rows = {launch, rules, place, launch.number_at(place), true};
  for (int k = size; k < Curve::slots; ++k) rows.slots[k] = rows.given(k);

  FitState<N, FixedSize<size>, N[size], N[triangle_size(size + 1)]> fit = {};
  const Limits<N> limits = {launch.lower, launch.upper};
  WholeFit whole(fit, rows, limits, rules, launch.setting, true);
  whole.solve();
  whole.report(launch.maps);
}

}  // namespace talweg
