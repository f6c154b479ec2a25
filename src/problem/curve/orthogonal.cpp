// Each row's nearest point on the curve, by Newton's method within a trust region.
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
  Number precision;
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
           row.y + tangent * reached / row.precision,
           row.precision * row.precision / (1 + tangent * tangent)},
          {where(free, step * step * curvature, abs(step)), where(better, cost, zero)}};
}

// The columns of the Approach follow the model's tables.
std::size_t first_approach_column(const PreparedModel& prepared) {
  return prepared.first_table() + prepared.tables.size();
}

class OrthogonalResiduals final : public squares::Residuals {
 public:
  explicit OrthogonalResiduals(const FitProblem& problem)
      : nearest_(problem), ordinary_(make_residuals(nearest_.rows())) {}

  // A row may have several nearest points. Following those of the best fit keeps the cost smooth.
  double fold(std::span<const double> point, Fold kind, std::span<double> triangle) override {
    const FitProblem& rows = nearest_.at(point);
    // A callback's residuals keep values, which are those of other rows by now.
    if (rows.prepared->callback) ordinary_ = make_residuals(rows);
    const double cost = ordinary_->fold(point, kind, triangle);
    if (cost < lowest_) nearest_.remember();
    lowest_ = std::fmin(lowest_, cost);
    return cost;
  }

  [[nodiscard]] bool folds_edges() const override { return ordinary_->folds_edges(); }
  [[nodiscard]] double resolution() const override { return ordinary_->resolution(); }

 private:
  NearestPoints nearest_;
  std::unique_ptr<squares::Residuals> ordinary_;
  double lowest_ = infinity;
};

}  // namespace

Program compile_nearest_step(PreparedModel& prepared) {
  Graph& graph = prepared.graph;
  const auto column = [&](std::size_t index) { return Expr(graph, graph.column(index)); };
  const Expr factor(graph, graph.parameter(prepared.scale_slot() + 1));
  const RowErrors<Expr> row = {column(*prepared.axes.x), column(prepared.response_column),
                               column(*prepared.noise.sigma_x) * factor,
                               precision_of(prepared, graph)};
  const std::size_t first = first_approach_column(prepared);
  const Approach<Expr> at = {column(first), column(first + 1), column(first + 2),
                             column(first + 3)};
  const NodeId x = row.x.node_in(graph);
  std::array<NodeId, 3> series = {prepared.curve};
  for (std::size_t k = 1; k < series.size(); ++k)
    series[k] = Differentiator(graph, {&series[k - 1], 1}).by(x)[0];
  const NodeId moved = (row.x + row.sigma_x * at.trial).node_in(graph);
  const std::vector<NodeId> there =
      substitute(graph, series, [&](NodeId id, const Node&) { return id == x ? moved : id; });
  const Expr ratio = row.sigma_x * row.precision;
  const NearestStep<Expr> step =
      step_nearer(row, at,
                  {(Expr(graph, there[0]) - row.y) * row.precision, Expr(graph, there[1]) * ratio,
                   Expr(graph, there[2]) * ratio * row.sigma_x});
  Outputs outputs;
  for (const Expr& each : step.columns) outputs.columns.push_back({each.node_in(graph)});
  for (const Expr& each : step.sums) outputs.values.push_back(sum(each).node_in(graph));
  return compile(graph, outputs);
}

NearestPoints::NearestPoints(const FitProblem& problem)
    : problem_(problem),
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

const FitProblem& NearestPoints::at(std::span<const double> point) {
  // The searches of so many rows stay in the cache. A callback is given all rows in each call.
  constexpr std::size_t rows_in_cache = 512;
  const std::size_t rows = problem_.rows.count;
  const std::size_t each = problem_.prepared->callback ? rows : rows_in_cache;
  std::ranges::copy(point, slots_.begin());
  shifts_.resize(rows);
  constexpr std::size_t fewest_shared_rows = 16 * rows_in_cache;
  parallel_for((rows + each - 1) / each, rows < fewest_shared_rows ? 1 : problem_.threads,
               [&](std::size_t k, std::size_t worker) {
                 settle(k * each, std::min(each, rows - k * each), workers_[worker]);
               });
  return ordinary_;
}

void NearestPoints::settle(std::size_t first, std::size_t count, Worker& worker) {
  // On the squares of the last steps, as a share of the cost. The error that is left is of this
  // size in the gradient, and of its square in the cost.
  constexpr double tolerance = 1e-8;
  constexpr double rounding = 1e-28;
  constexpr int most_steps = 100;
  const PreparedModel& prepared = *problem_.prepared;
  std::vector<const double*>& columns = worker.columns = problem_.rows.columns;
  columns.resize(first_approach_column(prepared) + approach_parts);
  for (const double*& column : std::span(columns).first(prepared.first_table()))
    column = column != nullptr ? column + first : nullptr;
  if (!prepared.callback && !worker.evaluator) worker.evaluator.emplace(prepared.nearest_step);

  worker.memory.resize(2 * approach_parts * count);
  double* present = worker.memory.data();
  double* next = present + approach_parts * count;
  std::fill_n(present, count, 0.0);
  std::fill_n(present + count, 2 * count, infinity);
  if (remembered_.empty()) std::fill_n(present + 3 * count, count, 0.0);
  if (!remembered_.empty()) std::copy_n(&remembered_[first], count, present + 3 * count);
  std::vector<std::vector<double>>& ordinary = ordinary_.rows.storage;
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
    if (worker.evaluator) {
      worker.evaluator->bind(columns, count);
      worker.evaluator->run(slots_, {.values = sums, .columns = outputs});
    } else {
      sums = step_by_calls(columns, outputs, count);
    }
    const auto [unsettled, cost] = sums;
    if (!(unsettled > tolerance * cost + rounding * problem_.data_squared)) return;
    std::swap(present, next);
  }
}

std::array<double, 2> NearestPoints::step_by_calls(std::span<const double* const> columns,
                                                   std::span<double* const> outputs,
                                                   std::size_t count) const {
  constexpr double difference = 1.0 / 512;  // Of σx.
  const PreparedModel& prepared = *problem_.prepared;
  const std::span<const double* const> at = columns.last(approach_parts);
  const auto errors_of = [&](std::size_t row) {
    return RowErrors<double>{columns[*prepared.axes.x][row], problem_.response()[row],
                             columns[*prepared.noise.sigma_x][row] * slots_.back(),
                             precision_at(problem_, row)};
  };
  const std::vector<double> parameters = expand(prepared, slots_).values;
  const auto misses_at = [&](double offset) {
    std::vector<double> x(count);
    std::vector<double> values(count);
    for (std::size_t row = 0; row < count; ++row)
      x[row] = errors_of(row).x + errors_of(row).sigma_x * (at[3][row] + offset);
    prepared.callback->values(x, parameters, values);
    for (std::size_t row = 0; row < count; ++row)
      values[row] = (values[row] - errors_of(row).y) * errors_of(row).precision;
    return values;
  };
  const std::vector<double> below = misses_at(-difference);
  const std::vector<double> middle = misses_at(0);
  const std::vector<double> above = misses_at(difference);
  std::array<double, 2> sums = {};
  for (std::size_t row = 0; row < count; ++row) {
    const NearestStep<double> step =
        step_nearer(errors_of(row), {at[0][row], at[1][row], at[2][row], at[3][row]},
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
