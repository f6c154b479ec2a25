// The small fit of kernel/small_fit.hpp, with another fit in each SIMD lane.
#include "eval/lane_kernels.hpp"

#include "eval/simd/lanes.hpp"

namespace talweg::TALWEG_TARGET {
namespace {

struct LaneLimits {
  const LaneTask& task;

  [[nodiscard]] HWY_INLINE Lanes lower(int i) const { return Lanes(task.lower[i]); }
  [[nodiscard]] HWY_INLINE Lanes upper(int i) const { return Lanes(task.upper[i]); }
  [[nodiscard]] HWY_INLINE static Lanes damped(int /*i*/) { return Lanes(1); }
  [[nodiscard]] HWY_INLINE Linearity linearity(int i) const { return task.linearity[i]; }
};

// Any number of parameters. The arrays that it points to follow it in memory.
struct AnyState {
  SmallFit<Lanes, int, Lanes*, Lanes*> fit;
  SerialTest<Lanes> serial;
  Lanes unit;
  Lanes cost;
  Lanes* seen;
  Lanes* record;

  void lay_out(int size) {
    auto* next = reinterpret_cast<Lanes*>(this + 1);
    const auto take = [&](int count) { return (next += count) - count; };
    Lanes** const vectors[] = {&fit.lm.point,   &fit.lm.trial,    &fit.lm.step,  &fit.lm.scale,
                               &fit.lm.penalty, &fit.cg_residual, &fit.direction};
    for (Lanes** vector : vectors) *vector = take(size);
    const int entries = triangle_size(size + 1);
    fit.model = {size, take(entries), take(entries)};
    seen = take(entries);
    record = next;
  }
};

// With few parameters the step is a third of a short fit's time, and gains from being unrolled.
template <int size>
struct FixedState {
  static constexpr int entries = triangle_size(size + 1);

  SmallFit<Lanes, FixedSize<size>, Lanes[size], Lanes[entries]> fit;
  SerialTest<Lanes> serial;
  Lanes unit;
  Lanes cost;
  Lanes seen[entries];
  Lanes record[FitRecord::point + entries];

  void lay_out(int /*size*/) {}
};

template <int size = 6, class Work>
auto with_state(const LaneTask& task, double* memory, Work work) {
  if constexpr (lane_count < 4 || size < 3) {
    return work(*reinterpret_cast<AnyState*>(memory));
  } else {
    return task.size == size ? work(*reinterpret_cast<FixedState<size>*>(memory))
                             : with_state<size - 1>(task, memory, work);
  }
}

double* numbers_of(Lanes* vectors) { return reinterpret_cast<double*>(vectors); }

std::size_t state_vectors(int size) {
  return sizeof(AnyState) / sizeof(Lanes) + 8 * size + 4 * triangle_size(size + 1) +
         FitRecord::point;
}

LanePorts prepare_lanes(const LaneTask& task, double* memory) {
  const std::size_t numbers = state_vectors(task.size) * lane_count;
  for (std::size_t k = 0; k < numbers; ++k) memory[k] = 0;
  return with_state(task, memory, [&](auto& state) -> LanePorts {
    auto& fit = state.fit;
    state.lay_out(task.size);
    fit.phase = Lanes(FitPhase::doubtful);
    return {numbers_of(&fit.phase),
            numbers_of(&fit.rows),
            numbers_of(&fit.data_squared),
            numbers_of(&state.unit),
            numbers_of(fit.lm.trial),
            numbers_of(state.record),
            reinterpret_cast<double*>(&state.serial)};
  });
}

// Rows beyond the end are NaN, and so are left out.
HWY_INLINE Lanes rows_from(const double* column, std::size_t first, std::size_t rows) {
  if (first + lane_count <= rows) return Lanes::load_unaligned(column + first);
#if defined(__AVX2__)
  const Mask inside = Mask::first(rows - first);
  return where(inside, hn::MaskedLoad(inside.raw, tag, column + first), Lanes(NAN));
#else
  HWY_ALIGN double last[lane_count];
  for (std::size_t k = 0; k < lane_count; ++k) last[k] = first + k < rows ? column[first + k] : NAN;
  return Lanes::load(last);
#endif
}

// It works on copies of its arguments, which a store cannot alias.
SurveyTotals survey_fit(const SmallFitRules& shared_rules, const Survey& given) {
  const SmallFitRules rules = shared_rules;
  const Survey survey = given;
  const Lanes none(0);
  Lanes rows = none;
  Lanes total = none;
  for (std::size_t first = 0; first < survey.rows; first += lane_count) {
    Lanes zero = none;
    for (std::size_t k = 0; k < survey.count; ++k)
      zero = fma(rows_from(survey.columns[k], first, survey.rows), none, zero);
    const Lanes square = survey_row(rules, rows_from(survey.response, first, survey.rows),
                                    rows_from(survey.errors, first, survey.rows), zero);
    square.store(survey.squares + first);
    rows = rows + where(square < none, none, Lanes(1));
    total = total + where(square < none, none, square);
  }
  return {rows.sum(), total.sum()};
}

void copy_vectors(double* slot, const double* vectors, std::size_t count) {
#pragma GCC unroll 4
  for (std::size_t at = 0; at < count * lane_count; at += lane_count)
    Lanes::load(vectors + at).store(slot + at);
}

void spread(double* slot, const double* numbers, std::size_t count) {
#pragma GCC unroll 4
  for (std::size_t k = 0; k < count; ++k) Lanes(numbers[k]).store(slot + k * lane_count);
}

// A row that is left out is zero, and its neighbours are taken as each other's.
template <bool has_gaps>
[[gnu::flatten]] void add_serial(SerialTest<Lanes>& __restrict test, Lanes unit,
                                 const double* residuals, const double* squares, int first,
                                 int count) {
  const auto take = [&](int row, int index) {
    const std::size_t at = row * lane_count;
    const Lanes before = test.last[0];
    test.take(0, Lanes::load(residuals + at) * unit, index);
    if (has_gaps) test.last[0] = where(Lanes::load(squares + at) < Lanes(0), before, test.last[0]);
  };
  int row = 0;
  for (; row + serial_group <= count; row += serial_group) {
    take(row, first + row);
#pragma GCC unroll 8
    for (int k = 1; k < serial_group; ++k) take(row + k, k);
    test.close_groups(first + row + serial_group);
  }
  for (; row < count; ++row) take(row, first + row);
}

void test_serial(const LanePorts& ports, const double* residuals, const double* squares, int first,
                 int count) {
  static_assert(block_vectors % serial_group == 0);
  if (!any(Lanes::load(ports.phase) == Lanes(FitPhase::probing))) return;
  auto& test = *reinterpret_cast<SerialTest<Lanes>*>(ports.serial);
  if (first == 0) {
#pragma GCC unroll 16
    for (std::size_t k = 0; k < sizeof test / sizeof(Lanes); ++k)
      reinterpret_cast<Lanes*>(&test)[k] = Lanes(0);
  }
  (squares != nullptr ? add_serial<true> : add_serial<false>)(test, Lanes::load(ports.unit),
                                                              residuals, squares, first, count);
}

template <class State>
bool collect_into(State& state, const LaneTask& task, bool again) {
  const auto factor = [&](int i) {
    return Lanes::load(task.machine + task.fold_factors[i] * lane_count);
  };
  const Mask kept = again ? is_finite(state.cost) : Lanes(0) < Lanes(0);
  Lanes trace(0);
  Lanes entry(0);
  for (int j = 0, at = 0; j <= state.fit.model.size(); ++j) {
    for (int i = 0; i <= j; ++i, ++at) {
      entry = Lanes::load(task.accumulators + at * lane_count) * factor(i) * factor(j);
      state.seen[at] = where(kept, state.seen[at], entry);
    }
    trace = trace + entry;
  }
  const Lanes cost = task.cost != nullptr ? Lanes::load(task.cost) : entry;
  state.cost = where(kept, state.cost, where(is_finite(trace), cost, Lanes(NAN)));
  return any(state.fit.phase < Lanes(FitPhase::verified) && is_finite(cost) && !is_finite(trace));
}

bool collect(const LaneTask& task, double* memory, bool again) {
  return with_state(task, memory, [&](auto& state) { return collect_into(state, task, again); });
}

template <class State>
[[gnu::flatten, gnu::noinline]] bool advance_state(State& __restrict state, const LaneTask& task) {
  const LaneLimits limits = {task};
  const Mask busy = state.fit.phase < Lanes(FitPhase::verified);
  advance_fit(state.fit, state.seen, state.cost, limits, task.rules);
  if (!any(busy && state.fit.phase >= Lanes(FitPhase::verified))) return false;
  record_fit<Lanes>(state.fit, limits, task.rules,
                    [&](int place, Lanes value) { state.record[place] = value; });
  state.record[FitRecord::structure] = structure_at_probe(state.fit, state.serial);
  return true;
}

bool advance_lanes(const LaneTask& task, double* memory) {
  return with_state(task, memory, [&](auto& state) { return advance_state(state, task); });
}

}  // namespace

const LaneKernels& lane_kernels() {
  static constexpr LaneKernels table = {state_vectors, prepare_lanes, survey_fit, copy_vectors,
                                        spread,        test_serial,   collect,    advance_lanes};
  return table;
}

}  // namespace talweg::TALWEG_TARGET
