// Each row's nearest point on the curve: a guess from a few chords, and then Newton's method within
// a trust region.
#include "problem/curve/orthogonal.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/threads.hpp"
#include "expr/derivative.hpp"
#include "linalg/vectors.hpp"
#include "problem/curve/residuals.hpp"

namespace talweg {
namespace {

// Distances along x are in units of σx, and those along y in units of σy.
template <class Number>
struct Approach {
  /// The best shift so far, and the model less the response there.
  Number shift;
  Number miss;
  /// The longest step allowed, and the shift to try next.
  Number radius;
  Number trial;
};
constexpr std::size_t approach_parts = 4;

// The curve at the trial: its miss, and the first two derivatives of that by the shift.
template <class Number>
struct LocalCurve {
  Number miss;
  Number slope;
  Number bend;
};

template <class Number>
struct RowErrors {
  Number x;
  Number y;
  Number sigma_x;
  /// 1/σy, and the row's weight in the fit, which may be only relative.
  Number precision;
  Number weight;

  /// See NoiseData::sigma_x_factor. At 0, x is exact.
  RowErrors(Number x, Number y, Number sigma_x, Number precision, Number factor)
      : x(x),
        y(y),
        sigma_x(sigma_x * where(factor > 0, Number(1), Number(0))),
        precision(precision * where(factor > 0, factor, Number(1))),
        weight(precision * precision) {}
};

// What a step writes for each row: the next Approach, the shift reached, and the ordinary row's x,
// response and weight. Then what is summed: how far the row is from settled, and its cost.
template <class Number>
struct NearestStep {
  std::array<Number, approach_parts + 4> columns;
  std::array<Number, 2> sums;
};

template <class Number>
NearestStep<Number> step_nearer(const RowErrors<Number>& row, const Approach<Number>& at,
                                const LocalCurve<Number>& curve) {
  // Beyond a centre of curvature the cost bends down, and this share of Gauss-Newton's serves.
  constexpr double least_curvature = 0.1;
  constexpr double cost_rounding = 1e-12;
  constexpr double growth = 1.5;
  constexpr double shrinkage = 0.25;
  const Number zero(0);
  const auto exact = row.sigma_x == zero;
  const Number slope = where(exact, zero, curve.slope);
  const Number bend = where(exact, zero, curve.bend);
  const Number cost = curve.miss * curve.miss + at.trial * at.trial;
  const auto better = cost <= (at.miss * at.miss + at.shift * at.shift) * (1 + cost_rounding);
  const Number shift = where(better, at.trial, at.shift);
  const Number miss = where(better, curve.miss, at.miss);
  const Number radius = where(better, at.radius * growth, abs(at.trial - at.shift) * shrinkage);

  const Number gauss_newton = 1 + slope * slope;
  const Number full = gauss_newton + curve.miss * bend;
  const Number floor = least_curvature * gauss_newton;
  const Number curvature = where(full > floor, full, floor);
  const Number newton = -(curve.miss * slope + at.trial) / curvature;
  const auto free = better && abs(newton) <= radius;
  const Number direction = where(better, newton, at.trial - at.shift);
  const Number limited = where(direction > zero, radius, where(direction < zero, -radius, zero));
  const Number step = where(free, newton, limited);

  // At a kink or the end of the domain, the slope that serves is that of the line which is square
  // to the row's path. After a free step it is the curve's own, to second order.
  const Number reached = where(free, shift + step, shift);
  const Number tangent = where(free, slope + bend * step, where(miss == zero, zero, -shift / miss));
  return {{shift, miss, radius, shift + step, reached, row.x + row.sigma_x * reached,
           row.y + tangent * reached / row.precision, row.weight / (1 + tangent * tangent)},
          {where(free, step * step * curvature, abs(step)), where(better, cost, zero)}};
}

// Beside a peak or a kink a row has several locally nearest points. The broken line through the
// curve at these shifts shows which to follow.
constexpr std::array<double, 5> chord_ends = {-3.5, -1.25, 0, 1.25, 3.5};

template <class Number>
Number nearest_on_chords(const std::array<Number, chord_ends.size()>& misses) {
  Number best(0);
  Number lowest(infinity);
  for (std::size_t k = 1; k < chord_ends.size(); ++k) {
    const Number lower(chord_ends[k - 1]);
    const Number upper(chord_ends[k]);
    const Number slope = (misses[k] - misses[k - 1]) * (1 / (chord_ends[k] - chord_ends[k - 1]));
    const Number level = misses[k] - slope * upper;
    const Number foot = -level * slope / (1 + slope * slope);
    const Number shift = where(foot < lower, lower, where(foot > upper, upper, foot));
    const Number miss = level + slope * shift;
    const Number cost = miss * miss + shift * shift;
    best = where(cost < lowest, shift, best);
    lowest = where(cost < lowest, cost, lowest);
  }
  return best;
}

RowErrors<double> errors_at(const FitProblem& problem, std::size_t row) {
  const std::vector<const double*>& columns = problem.rows.columns;
  return {columns[*problem.prepared->axes.x][row], problem.response()[row],
          columns[*problem.noise().sigma_x][row], precision_at(problem, row),
          problem.noise_data.sigma_x_factor};
}

// The columns of the Approach follow the model's tables.
std::size_t first_approach_column(const PreparedModel& prepared) {
  return prepared.first_table() + prepared.tables.size();
}

class OrthogonalResiduals final : public squares::Residuals {
 public:
  explicit OrthogonalResiduals(const FitProblem& problem)
      : nearest_(problem), ordinary_(make_residuals(nearest_.rows())) {}

  // Following the nearest points of the best fit keeps the cost smooth. Once the curve has moved
  // far from where they were chosen, they are chosen again.
  double fold(std::span<const double> point, Fold kind, std::span<double> triangle) override {
    constexpr double far_fall = 0.01;  // Of the cost: each row has moved by a tenth of its error.
    const bool has_memory = lowest_ < infinity;
    const bool afresh = !has_memory || chosen_at_ - lowest_ > far_fall * lowest_;
    double cost = fold_nearest(point, !afresh, kind, triangle);
    if (afresh && has_memory && !(cost < lowest_)) {
      cost = fold_nearest(point, true, kind, triangle);
    } else if (afresh && cost < lowest_) {
      chosen_at_ = cost;
    }
    if (cost < lowest_) nearest_.remember();
    lowest_ = std::fmin(lowest_, cost);
    return cost;
  }

  [[nodiscard]] bool folds_edges() const override { return ordinary_->folds_edges(); }
  [[nodiscard]] double resolution() const override { return ordinary_->resolution(); }

 private:
  double fold_nearest(std::span<const double> point, bool from_memory, Fold kind,
                      std::span<double> triangle) {
    const FitProblem& rows = nearest_.at(point, from_memory);
    // A callback's residuals keep values, which are those of other rows by now.
    if (rows.prepared->callback) ordinary_ = make_residuals(rows);
    return ordinary_->fold(point, kind, triangle);
  }

  NearestPoints nearest_;
  std::unique_ptr<squares::Residuals> ordinary_;
  double lowest_ = infinity;
  /// The cost at which the nearest points were last chosen afresh.
  double chosen_at_ = infinity;
};

}  // namespace

void compile_nearest_points(PreparedModel& prepared) {
  Graph& graph = prepared.graph;
  const auto column = [&](std::size_t index) { return Expr(graph, graph.column(index)); };
  const Expr factor(graph, graph.parameter(prepared.scale_slot() + 1));
  const RowErrors<Expr> row = {column(*prepared.axes.x), column(prepared.response_column),
                               column(*prepared.noise.sigma_x), precision_of(prepared, graph),
                               factor};
  const std::size_t first = first_approach_column(prepared);
  const Approach<Expr> at = {column(first), column(first + 1), column(first + 2),
                             column(first + 3)};
  const NodeId x = row.x.node_in(graph);
  std::array<NodeId, 3> series = {prepared.curve};
  for (std::size_t k = 1; k < series.size(); ++k)
    series[k] = Differentiator(graph, {&series[k - 1], 1}).by(x)[0];
  const auto shifted = [&](std::span<const NodeId> roots, const Expr& shift) {
    const NodeId moved = (row.x + row.sigma_x * shift).node_in(graph);
    return substitute(graph, roots, [&](NodeId id, const Node&) { return id == x ? moved : id; });
  };
  const auto miss_of = [&](NodeId value) { return (Expr(graph, value) - row.y) * row.precision; };
  std::array<Expr, chord_ends.size()> misses;
  for (std::size_t k = 0; k < misses.size(); ++k)
    misses[k] = miss_of(shifted({&prepared.curve, 1}, chord_ends[k])[0]);
  prepared.nearest_guess =
      compile(graph, {.columns = {{nearest_on_chords(misses).node_in(graph)}}});

  const std::vector<NodeId> there = shifted(series, at.trial);
  const Expr ratio = row.sigma_x * row.precision;
  const NearestStep<Expr> step = step_nearer(row, at,
                                             {miss_of(there[0]), Expr(graph, there[1]) * ratio,
                                              Expr(graph, there[2]) * ratio * row.sigma_x});
  Outputs outputs;
  for (const Expr& each : step.columns) outputs.columns.push_back({each.node_in(graph)});
  for (const Expr& each : step.sums) outputs.values.push_back(sum(each).node_in(graph));
  prepared.nearest_step = compile(graph, outputs);
}

NearestPoints::NearestPoints(const FitProblem& problem, double tolerance)
    : problem_(problem),
      tolerance_(tolerance),
      ordinary_(view_of(problem)),
      slots_(problem.slots),
      workers_(problem.prepared->callback ? 1 : worker_count(problem.threads)) {
  const PreparedModel& prepared = *problem.prepared;
  slots_.push_back(problem.noise_data.sigma_x_factor);
  ordinary_.prepared = prepared.per_row;
  Rows& rows = ordinary_.rows;
  rows.columns.resize(first_approach_column(prepared));
  for (const std::size_t column :
       {*prepared.axes.x, prepared.response_column, prepared.weights_column()})
    rows.columns[column] = rows.storage.emplace_back(rows.count, 1.0).data();
}

const FitProblem& NearestPoints::at(std::span<const double> point, bool from_memory) {
  // The searches of so many rows stay in the cache. A callback is given all rows in each call.
  constexpr std::size_t rows_in_cache = 512;
  const std::size_t rows = problem_.rows.count;
  const std::size_t each = problem_.prepared->callback ? rows : rows_in_cache;
  std::ranges::copy(point, slots_.begin());
  shifts_.resize(rows);
  constexpr std::size_t fewest_shared_rows = 16 * rows_in_cache;
  parallel_for((rows + each - 1) / each, rows < fewest_shared_rows ? 1 : problem_.threads,
               [&](std::size_t k, std::size_t worker) {
                 settle(k * each, std::min(each, rows - k * each), from_memory, workers_[worker]);
               });
  return ordinary_;
}

void NearestPoints::settle(std::size_t first, std::size_t count, bool from_memory, Worker& worker) {
  // While the curve still moves, its rows need to settle only beside how far they have come.
  constexpr double share_of_move = 1e-4;
  constexpr double rounding = 1e-28;
  constexpr double first_radius = 2;
  constexpr int most_steps = 100;
  const PreparedModel& prepared = *problem_.prepared;
  std::vector<const double*>& columns = worker.columns = problem_.rows.columns;
  columns.resize(first_approach_column(prepared) + approach_parts);
  for (const double*& column : std::span(columns).first(prepared.first_table()))
    column = column != nullptr ? column + first : nullptr;
  if (!prepared.callback && !worker.step) worker.step.emplace(prepared.nearest_step);

  worker.memory.resize(2 * approach_parts * count);
  double* present = worker.memory.data();
  double* next = present + approach_parts * count;
  std::fill_n(present, count, 0.0);
  std::fill_n(present + count, count, infinity);
  std::fill_n(present + 2 * count, count, first_radius);
  if (from_memory) {
    std::copy_n(&remembered_[first], count, present + 3 * count);
  } else {
    guess({present + 3 * count, count}, worker);
  }
  std::vector<std::vector<double>>& ordinary = ordinary_.rows.storage;
  double allowed = rounding * problem_.data_squared * slots_.back() * slots_.back();
  for (int steps = 0; steps < most_steps; ++steps) {
    for (std::size_t k = 0; k < approach_parts; ++k)
      columns[first_approach_column(prepared) + k] = present + k * count;
    const std::array outputs = {next,
                                next + count,
                                next + 2 * count,
                                next + 3 * count,
                                &shifts_[first],
                                &ordinary[0][first],
                                &ordinary[1][first],
                                &ordinary[2][first]};
    std::array<double, 2> sums = {};
    if (worker.step) {
      worker.step->bind(columns, count);
      worker.step->run(slots_, {.values = sums, .columns = outputs});
    } else {
      sums = step_by_calls(columns, outputs, count);
    }
    const auto [unsettled, cost] = sums;
    if (!(unsettled > tolerance_ * cost + allowed)) return;
    if (steps == 0 && from_memory) allowed += share_of_move * std::min(unsettled, cost);
    std::swap(present, next);
  }
}

void NearestPoints::guess(std::span<double> trials, Worker& worker) const {
  if (worker.step) {
    if (!worker.guess) worker.guess.emplace(problem_.prepared->nearest_guess);
    double* const start = trials.data();
    worker.guess->bind(worker.columns, trials.size());
    return worker.guess->run(slots_, {.columns = {&start, 1}});
  }
  std::ranges::fill(trials, 0.0);
  std::vector<std::array<double, chord_ends.size()>> misses(trials.size());
  for (std::size_t k = 0; k < chord_ends.size(); ++k) {
    const std::vector<double> there = misses_by_call(trials, chord_ends[k]);
    for (std::size_t row = 0; row < there.size(); ++row) misses[row][k] = there[row];
  }
  std::ranges::transform(misses, trials.begin(), nearest_on_chords<double>);
}

std::vector<double> NearestPoints::misses_by_call(std::span<const double> shifts,
                                                  double offset) const {
  std::vector<double> x(shifts.size());
  for (std::size_t row = 0; row < x.size(); ++row) {
    const RowErrors<double> errors = errors_at(problem_, row);
    x[row] = errors.x + errors.sigma_x * (shifts[row] + offset);
  }
  std::vector<double> misses(x.size());
  problem_.prepared->callback->values(x, expand(*problem_.prepared, slots_).values, misses);
  for (std::size_t row = 0; row < x.size(); ++row)
    misses[row] = (misses[row] - problem_.response()[row]) * errors_at(problem_, row).precision;
  return misses;
}

std::array<double, 2> NearestPoints::step_by_calls(std::span<const double* const> columns,
                                                   std::span<double* const> outputs,
                                                   std::size_t count) const {
  constexpr double difference = 1.0 / 512;  // Of σx.
  const std::span<const double* const> at = columns.last(approach_parts);
  const std::vector<double> below = misses_by_call({at[3], count}, -difference);
  const std::vector<double> middle = misses_by_call({at[3], count}, 0);
  const std::vector<double> above = misses_by_call({at[3], count}, difference);
  std::array<double, 2> sums = {};
  for (std::size_t row = 0; row < count; ++row) {
    const NearestStep<double> step =
        step_nearer(errors_at(problem_, row), {at[0][row], at[1][row], at[2][row], at[3][row]},
                    {middle[row], (above[row] - below[row]) / (2 * difference),
                     (above[row] - 2 * middle[row] + below[row]) / (difference * difference)});
    for (std::size_t k = 0; k < outputs.size(); ++k) outputs[k][row] = step.columns[k];
    for (std::size_t k = 0; k < sums.size(); ++k) sums[k] += step.sums[k];
  }
  return sums;
}

std::unique_ptr<squares::Residuals> make_orthogonal_residuals(const FitProblem& problem) {
  return std::make_unique<OrthogonalResiduals>(problem);
}

}  // namespace talweg
