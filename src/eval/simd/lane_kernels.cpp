// The fit of kernel/whole_fit.hpp, with another fit in each SIMD lane.
#include "eval/lane_kernels.hpp"

#include "eval/simd/lanes.hpp"

namespace talweg::TALWEG_TARGET {
namespace {

HWY_INLINE Lanes vector_at(const double* vectors, std::size_t index) {
  return Lanes::load(vectors + index * lane_count);
}

// The `Rows` of kernel/whole_fit.hpp. A lane has no team.
struct LaneRows {
  const LaneTask& task;
  Lanes* slots = reinterpret_cast<Lanes*>(task.slots);
  bool has_gaps = true;

  [[nodiscard]] Lanes given(int k) const { return vector_at(task.given, k); }
  [[nodiscard]] Lanes& scale() const { return slots[task.rules.scale_slot]; }
  [[nodiscard]] Lanes exactly(int i) const { return slots[i]; }
  [[nodiscard]] static Lanes total(Lanes all) { return all; }
  [[nodiscard]] static Lanes greatest(Lanes all) { return all; }
  void expect(Lanes count) { has_gaps = any(count < Lanes(task.points)); }
  void predict() const { task.model->predict(); }

  [[nodiscard]] bool is_sparse(Mask busy) const {
    return task.has_more && 2 * hn::CountTrue(tag, busy.raw) <= lane_count;
  }

  template <class Stored>
  void write(Stored* __restrict map, Lanes value) const {
    HWY_ALIGN double entries[lane_count];
    value.store(entries);
    for (std::size_t lane = 0; lane < lane_count; ++lane)
      map[task.places[lane]] = static_cast<Stored>(entries[lane]);
  }

  // Most curves have no gaps and no errors, and then the compiler drops what deals with those.
  template <class Visit>
  void for_each(Visit visit) const {
    if (!has_gaps && task.rules.errors == ErrorColumn::none) {
      for (int row = 0; row < task.points; ++row)
        visit(Row<Lanes>{row, vector_at(task.response, row), Lanes(1), vector_at(task.curve, row)});
      return;
    }
    for (int row = 0; row < task.points; ++row) {
      const Lanes precision = vector_at(task.precision, row);
      visit(Row<Lanes>{row, vector_at(task.response, row), precision,
                       where(precision < Lanes(0), Lanes(0), vector_at(task.curve, row))});
    }
  }
  template <class Visit, class Restart>
  void in_order(Visit visit, Restart /*restart*/) const {
    for_each(visit);
  }

  // Writes the precisions, and clears the response in the rows that are left out.
  void weigh() {
    Lanes gaps(0);
    for (std::size_t k = 0; k < task.surveyed_count; ++k) {
      for (int row = 0; row < task.points; ++row)
        gaps = hn::Or(gaps.raw, (vector_at(task.surveyed[k], row) * Lanes(0)).raw);
    }
    has_gaps = any(!(gaps == Lanes(0))) || task.rules.errors != ErrorColumn::none;
    for (int row = 0; has_gaps && row < task.points; ++row) {
      Lanes zero(0);
      for (std::size_t k = 0; k < task.surveyed_count; ++k)
        zero = fma(vector_at(task.surveyed[k], row), Lanes(0), zero);
      const Lanes precision = precision_in_row(task.rules, vector_at(task.errors, row), zero);
      precision.store(task.precision + row * lane_count);
      where(precision < Lanes(0), Lanes(0), vector_at(task.response, row))
          .store(task.response + row * lane_count);
    }
  }

  // Where a derivative is not finite, it is evaluated again with 0·∞ taken as 0.
  template <class Size>
  [[gnu::flatten]] Lanes fold(Size size, Lanes* __restrict gram, Mask busy) const {
    Lanes cost(0);
    Mask wanted = busy;
    for (bool zero_wins = false;; zero_wins = true) {
      task.model->fold(has_gaps, zero_wins);
      const auto factor = [&](int i) { return vector_at(task.machine, task.fold_factors[i]); };
      Lanes trace(0);
      Lanes entry(0);
      for (int j = 0, at = 0; j <= size; ++j) {
        for (int i = 0; i <= j; ++i, ++at) {
          entry = vector_at(task.accumulators, at) * factor(i) * factor(j);
          gram[at] = zero_wins ? where(wanted, entry, gram[at]) : entry;
        }
        trace = trace + entry;
      }
      const Lanes found = task.cost != nullptr ? Lanes::load(task.cost) : entry;
      cost = where(wanted, where(is_finite(trace), found, Lanes(NAN)), cost);
      wanted = wanted && is_finite(found) && !is_finite(trace);
      if (zero_wins || !any(wanted)) return cost;
    }
  }
};

template <class Fit>
unsigned solve_in(Fit& fit, const LaneTask& task, unsigned fresh_bits) {
  std::uint8_t bits[8] = {static_cast<std::uint8_t>(fresh_bits)};
  const Mask fresh = {hn::LoadMaskBits(tag, bits)};
  LaneRows rows = {task};
  for (int k = task.size; k < task.slot_count; ++k)
    rows.slots[k] = where(fresh, rows.given(k), rows.slots[k]);
  rows.weigh();
  const SmallFitRules rules = task.rules;  // A store cannot alias a copy.
  const Limits<Lanes> limits = {task.lower, task.upper};
  WholeFit whole(fit, rows, limits, rules, task.setting, fresh);
  whole.solve();
  whole.report(task.maps);
  hn::StoreMaskBits(tag, fit.is_busy().raw, bits);
  return bits[0];
}

// Any number of parameters. The arrays that it points to follow it in memory.
using AnyFit = FitState<Lanes, int, Lanes*, Lanes*>;

std::size_t state_vectors(int size) {
  return sizeof(AnyFit) / sizeof(Lanes) + 7 * size + 3 * triangle_size(size + 1);
}

// With few parameters the step is a third of a short fit's time, and gains from being unrolled.
template <int size = 6>
unsigned solve_lanes(const LaneTask& task, unsigned fresh) {
  if constexpr (lane_count < 4 || size < 3) {
    auto& fit = *reinterpret_cast<AnyFit*>(task.state);
    auto* next = reinterpret_cast<Lanes*>(&fit + 1);
    const auto take = [&](int count) { return (next += count) - count; };
    Lanes** const vectors[] = {&fit.lm.point,   &fit.lm.trial,    &fit.lm.step,  &fit.lm.scale,
                               &fit.lm.penalty, &fit.cg_residual, &fit.direction};
    for (Lanes** vector : vectors) *vector = take(task.size);
    const int entries = triangle_size(task.size + 1);
    fit.model = {task.size, take(entries), take(entries)};
    fit.seen = take(entries);
    return solve_in(fit, task, fresh);
  } else if (task.size == size) {
    using FixedFit = FitState<Lanes, FixedSize<size>, Lanes[size], Lanes[triangle_size(size + 1)]>;
    return solve_in(*reinterpret_cast<FixedFit*>(task.state), task, fresh);
  } else {
    return solve_lanes<size - 1>(task, fresh);
  }
}

void copy_vectors(double* slot, const double* vectors, std::size_t count) {
#pragma GCC unroll 4
  for (std::size_t k = 0; k < count; ++k) vector_at(vectors, k).store(slot + k * lane_count);
}

template <class Stored>
HWY_INLINE Lanes widened(const Stored* numbers) {
  if constexpr (std::is_same_v<Stored, double>) return Lanes::load_unaligned(numbers);
  HWY_ALIGN double entries[lane_count];
  for (std::size_t k = 0; k < lane_count; ++k) entries[k] = numbers[k];
  return Lanes::load(entries);
}

template <class Stored>
void interleave(double* __restrict vectors, const void* numbers, const std::size_t* firsts,
                std::size_t count) {
  const Stored* sources[lane_count];
  for (std::size_t lane = 0; lane < lane_count; ++lane)
    sources[lane] = static_cast<const Stored*>(numbers) + firsts[lane];
  std::size_t k = 0;
#if defined(__AVX2__)
  // A square is transposed by parting the even entries from the odd, once for each bit of its side.
  for (; k + lane_count <= count; k += lane_count) {
    Lanes square[lane_count];
    for (std::size_t lane = 0; lane < lane_count; ++lane) square[lane] = widened(sources[lane] + k);
    for (std::size_t side = lane_count; side > 1; side /= 2) {
      Lanes parted[lane_count];
      for (std::size_t i = 0; i < lane_count; i += 2) {
        parted[i / 2] = hn::ConcatEven(tag, square[i + 1].raw, square[i].raw);
        parted[(i + lane_count) / 2] = hn::ConcatOdd(tag, square[i + 1].raw, square[i].raw);
      }
      for (std::size_t i = 0; i < lane_count; ++i) square[i] = parted[i];
    }
    for (const Lanes vector : square) vector.store((vectors += lane_count) - lane_count);
  }
#endif
  for (; k < count; ++k) {
    for (std::size_t lane = 0; lane < lane_count; ++lane) *vectors++ = sources[lane][k];
  }
}

}  // namespace

const LaneKernels& lane_kernels() {
  static constexpr LaneKernels table = {
      state_vectors,
      solve_lanes<>,
      copy_vectors,
      {interleave<double>, interleave<float>, interleave<std::int16_t>, interleave<std::uint16_t>,
       interleave<std::uint8_t>}};
  return table;
}

}  // namespace talweg::TALWEG_TARGET
