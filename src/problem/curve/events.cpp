// The cost of unbinned events, and drawing new ones.
#include "problem/curve/events.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "core/fail.hpp"
#include "expr/derivative.hpp"
#include "kernel/triangle.hpp"
#include "linalg/vectors.hpp"
#include "problem/curve/curve_slopes.hpp"
#include "problem/curve/curve_values.hpp"
#include "problem/curve/residuals.hpp"
#include "problem/noise/quadrature.hpp"
#include "problem/noise/quantiles.hpp"

namespace talweg {
namespace {

// A few events can suit a model much better than their typical density suggests.
constexpr double cost_margin = 100;
// A density that is lower, as a share of the mean, is negative by more than rounding.
constexpr double density_rounding = 1e-12;

// The density and its derivatives, at the nodes of a quadrature that suits them.
class DensityIntegral {
 public:
  explicit DensityIntegral(const FitProblem& problem)
      : problem_(problem),
        slopes_(problem),
        columns_(problem.rows.columns),
        quadrature_(first_edges(problem.noise_data.events->histogram), controlled(problem)) {
    if (!problem.prepared->callback) breakpoints_.emplace(problem.prepared->breakpoints);
  }

  /// Null if the density is negative anywhere, or has no finite integral.
  Quadrature* at(std::span<const double> point, Fold kind) {
    const PreparedModel& prepared = *problem_.prepared;
    const std::vector<double> slots = problem_.slots_at(point);
    // Nothing is known of a callback, but a peak's position is likely to be a parameter.
    std::vector<double> breaks = breakpoints_
                                     ? std::vector<double>(prepared.breakpoints.values.size())
                                     : expand(prepared, slots).values;
    if (breakpoints_) breakpoints_->run(slots, {.values = breaks});
    const auto integrand = [&](std::span<const double> x, std::span<double> table) {
      write(point, x, kind, table);
    };
    const double least = -density_rounding * problem_.noise_data.events->mean_density();
    const bool exists = quadrature_.adapt(integrand, breaks) &&
                        std::ranges::min(quadrature_.column(point.size())) > least;
    return exists ? &quadrature_ : nullptr;
  }

  void write(std::span<const double> point, std::span<const double> x, Fold kind,
             std::span<double> table) {
    columns_[*problem_.prepared->axes.x] = x.data();
    slopes_.write(point, columns_, kind, table);
  }

 private:
  // The histogram is fine where the events crowd, and so is every other one of its edges.
  static std::vector<double> first_edges(const Histogram& histogram) {
    std::vector<double> edges;
    for (std::size_t k = 0; k < histogram.counts.size(); k += 2)
      edges.push_back(histogram.edges[k]);
    edges.push_back(histogram.edges.back());
    return edges;
  }

  // A term whose amplitude is zero shows in the derivative by that alone.
  static std::vector<char> controlled(const FitProblem& problem) {
    const std::span<const char> amplitudes = problem.prepared->amplitudes();
    std::vector<char> marks(amplitudes.begin(), amplitudes.end());
    marks.push_back(1);
    return marks;
  }

  const FitProblem& problem_;
  CurveSlopes slopes_;
  std::vector<const double*> columns_;
  Quadrature quadrature_;
  std::optional<Evaluator> breakpoints_;
};

// An event is the row [∂f/f, -1], so JᵀJ is the sum of the scores' outer products (Berndt, Hall,
// Hall and Hausman, 1974). The nodes of the integral are further rows.
class EventResiduals final : public squares::Residuals {
 public:
  explicit EventResiduals(const FitProblem& problem)
      : events_(*problem.noise_data.events),
        barrier_(problem.noise_data.barrier),
        rows_(rows_at(problem, problem.prepared->per_row,
                      events_.rows.column(*problem.prepared->axes.x))),
        integral_(problem),
        part_(triangle_size(problem.prepared->free_count + 1)) {
    rows_.set_loss_scale(events_.histogram.typical_density);
    of_events_ = make_residuals(rows_);
  }

  double fold(std::span<const double> point, Fold kind, std::span<double> triangle) override {
    Quadrature* const nodes = integral_.at(point, kind);
    if (nodes == nullptr) return unknown;
    double cost = cost_margin + of_events_->fold(point, kind, triangle);
    cost += add_integral(*nodes, point.size(), kind, triangle);
    if (barrier_ > 0) cost += add_barrier(point, kind, triangle);
    // Only a peak that collapses onto an event leads so low.
    return cost > 0 ? cost : unknown;
  }

  [[nodiscard]] bool folds_edges() const override { return of_events_->folds_edges(); }
  [[nodiscard]] double resolution() const override { return of_events_->resolution(); }

 private:
  // Any factor on a node's derivatives gives the same gradient. This one gives all nodes the
  // curvature of about one event, so that a term with no event under it can still be moved.
  double add_integral(Quadrature& nodes, std::size_t size, Fold kind, std::span<double> triangle) {
    const std::span<const double> weights = nodes.weights();
    const std::span<double> density = nodes.column(size);
    const double cost = 2 * linalg::dot(weights, density);
    const auto count = static_cast<double>(events_.rows.count);
    const double mean = events_.mean_density();
    factors_.resize(weights.size());
    for (std::size_t k = 0; k < weights.size(); ++k) {
      const double spread = count * (density[k] + mean);
      factors_[k] = std::sqrt(weights[k] / spread);
      density[k] = spread;
    }
    add_rows(nodes.table(), kind, triangle);
    return cost;
  }

  // Each of its points is that share of an event.
  double add_barrier(std::span<const double> point, Fold kind, std::span<double> triangle) {
    const std::vector<double> x = events_.barrier_points();
    std::vector<double> table(x.size() * (point.size() + 1));
    integral_.write(point, x, kind, table);
    const std::span<double> density = std::span(table).last(x.size());
    factors_.resize(x.size());
    double cost = 0;
    for (std::size_t k = 0; k < x.size(); ++k) {
      const double height = density[k] + density_rounding * events_.mean_density();
      cost -= 2 * barrier_ * std::log(height / events_.mean_density());
      factors_[k] = std::sqrt(barrier_) / height;
      density[k] = -height;
    }
    add_rows(table, kind, triangle);
    return cost;
  }

  // Each row of the table, times its factor.
  void add_rows(std::span<double> table, Fold kind, std::span<double> triangle) {
    const std::size_t rows = factors_.size();
    const std::size_t width = table.size() / rows;
    for (std::size_t first = 0; first < table.size(); first += rows) {
      const std::span<double> column = table.subspan(first, rows);
      std::ranges::transform(column, factors_, column.begin(), std::multiplies());
    }
    fold_stored(kind, table.data(), rows, width, 1, rows, part_);
    merge_folds(kind, width, part_, triangle);
  }

  const Events& events_;
  double barrier_;
  FitProblem rows_;
  std::unique_ptr<squares::Residuals> of_events_;
  DensityIntegral integral_;
  std::vector<double> factors_;
  std::vector<double> part_;
};

}  // namespace

double Events::cost_offset() const {
  return cost_margin + 2 * static_cast<double>(rows.count) * std::log(histogram.typical_density);
}

std::vector<double> Events::barrier_points() const {
  constexpr std::size_t steps = 64;
  constexpr double inset = 1e-14;  // A density may have a pole at an end.
  std::vector<double> points(steps + 1);
  for (std::size_t k = 0; k <= steps; ++k) {
    points[k] = std::lerp(range().lower, range().upper,
                          std::clamp(static_cast<double>(k) / steps, inset, 1 - inset));
  }
  return points;
}

void bin_events(Interval range, FitProblem& problem) {
  const PreparedModel& prepared = *problem.prepared;
  const auto events = std::make_shared<Events>();
  events->histogram = histogram_of(problem.rows.column(*prepared.axes.x), range);
  events->rows = std::exchange(problem.rows, {});
  problem.noise_data.events = events;

  const std::vector<double>& edges = events->histogram.edges;
  Rows& bins = problem.rows;
  bins.count = edges.size() - 1;
  bins.skipped = events->rows.skipped;
  bins.columns.resize(prepared.first_table());
  const auto fill = [&](std::size_t column, auto value_at) {
    std::vector<double>& values = bins.storage.emplace_back(bins.count);
    for (std::size_t k = 0; k < bins.count; ++k) values[k] = value_at(k);
    bins.columns[column] = values.data();
  };
  const auto width = [&](std::size_t k) { return edges[k + 1] - edges[k]; };
  fill(*prepared.axes.x, [&](std::size_t k) { return edges[k] + width(k) / 2; });
  fill(prepared.weights_column(), width);
  fill(prepared.response_column,
       [&](std::size_t k) { return events->histogram.counts[k] / width(k); });
  attach_tables(prepared, bins.columns);
}

Program compile_breakpoints(PreparedModel& prepared) {
  Graph& graph = prepared.graph;
  const NodeId x = graph.column(*prepared.axes.x);
  std::vector<NodeId> sums;
  for (const NodeId id : reachable(graph, {&prepared.curve, 1})) {
    const Node node = graph[id];
    if (node.extent != data_rows) continue;
    if (node.op == Op::add || node.op == Op::subtract) sums.push_back(id);
    if (node.op == Op::less || node.op == Op::at_most || node.op == Op::min || node.op == Op::max)
      sums.push_back(graph.make(Op::subtract, node.in[0], node.in[1]));
  }
  const std::vector<NodeId> slopes = Differentiator(graph, sums).by(x);
  const std::vector<NodeId> intercepts =
      substitute(graph, sums, [&](NodeId id, const Node&) { return id == x ? Graph::zero : id; });
  Outputs outputs = {.values = {Graph::zero}};  // Where x itself is zero.
  for (std::size_t k = 0; k < sums.size(); ++k) {
    if (slopes[k] == Graph::zero || graph[slopes[k]].per_row() || graph[intercepts[k]].per_row())
      continue;
    outputs.values.push_back((-Expr(graph, intercepts[k]) / Expr(graph, slopes[k])).node_in(graph));
  }
  return compile(graph, outputs);
}

std::unique_ptr<squares::Residuals> make_event_residuals(const FitProblem& problem) {
  return std::make_unique<EventResiduals>(problem);
}

EventSource::EventSource(const FitProblem& problem, std::span<const double> point) {
  // The density is taken as level within each. A panel is about as wide as a peak's σ.
  constexpr std::size_t cells_in_panel = 256;
  DensityIntegral integral(problem);
  const Quadrature* const panels = integral.at(point, Fold::gram);
  if (panels == nullptr)
    fail("the density of events must be 0 or more over the range, and have a finite integral");
  edges_ = {panels->edges().front()};
  std::vector<double> centres;
  for (const double upper : panels->edges().subspan(1)) {
    const double lower = edges_.back();
    for (std::size_t k = 1; k <= cells_in_panel; ++k) {
      const double edge = std::lerp(lower, upper, static_cast<double>(k) / cells_in_panel);
      centres.push_back(std::midpoint(edges_.back(), edge));
      edges_.push_back(edge);
    }
  }
  const FitProblem cells = rows_at(problem, problem.prepared, centres);
  const std::vector<double> density = CurveValues(cells).at(point);
  totals_ = {0};
  for (std::size_t k = 0; k < density.size(); ++k) {
    const double share = density[k] * (edges_[k + 1] - edges_[k]);
    totals_.push_back(totals_.back() + (share > 0 && share < infinity ? share : 0));
  }
}

std::vector<double> EventSource::draw(Random& random) const {
  constexpr double most_events = 1e8;
  if (totals_.back() > most_events)
    fail("the density gives {:g} events; the limit is {:g}", totals_.back(), most_events);
  std::vector<double> events(static_cast<std::size_t>(draw_poisson(random, totals_.back())));
  for (double& event : events) {
    const double total = random.uniform() * totals_.back();
    const std::size_t above =
        std::upper_bound(totals_.begin(), totals_.end() - 1, total) - totals_.begin();
    event = random.uniform(edges_[above - 1], edges_[above]);
  }
  return events;
}

}  // namespace talweg
