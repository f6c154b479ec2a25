// One fit whose rows lie in chunks elsewhere.
#include "fit/chunked.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "expr/analysis.hpp"
#include "fit/predict/fitted.hpp"
#include "fit/search/local.hpp"
#include "fit/search/robust.hpp"
#include "fit/summary.hpp"
#include "kernel/triangle.hpp"
#include "problem/curve/curve_values.hpp"
#include "problem/curve/residuals.hpp"
#include "solve/squares/solve.hpp"

namespace talweg::batch {
namespace {

// The mean and the spread are merged as by Chan, Golub and LeVeque (1979).
void add_chunk(const ChunkFold& chunk, Fold kind, std::size_t columns, ChunkFold& total) {
  total.skipped += chunk.skipped;
  if (chunk.rows == 0) return;
  const double gap = chunk.mean - total.mean;
  const double share = chunk.weight / (total.weight + chunk.weight);
  total.spread += chunk.spread + gap * gap * total.weight * share;
  total.mean += gap * share;
  total.weight += chunk.weight;
  total.rows += chunk.rows;
  total.cost += chunk.cost;
  merge_folds(kind, columns, chunk.triangle, total.triangle);
}

// It remembers the last fold, since each is a pass over all the data.
class ChunkedResiduals final : public squares::Residuals {
 public:
  explicit ChunkedResiduals(const FoldChunks& fold_chunks) : fold_chunks_(fold_chunks) {}

  const ChunkFold& total(std::span<const double> point, Fold kind) {
    if (!total_.triangle.empty() && kind == kind_ && std::ranges::equal(point, point_))
      return total_;
    point_.assign(point.begin(), point.end());
    kind_ = kind;
    total_ = {.triangle = std::vector<double>(triangle_size(point.size() + 1))};
    for (const ChunkFold& chunk : fold_chunks_(point, kind))
      add_chunk(chunk, kind, point.size() + 1, total_);
    return total_;
  }

  double fold(std::span<const double> point, Fold kind, std::span<double> triangle) override {
    std::ranges::copy(total(point, kind).triangle, triangle.begin());
    return total_.cost;
  }

 private:
  const FoldChunks& fold_chunks_;
  std::vector<double> point_;
  Fold kind_ = Fold::gram;
  ChunkFold total_;
};

void require_separable(const PreparedModel& prepared, const FitOptions& options) {
  if (!is_row_by_row(prepared.graph, {&prepared.curve, 1}) && prepared.tables.empty())
    fail("a fit over chunks cannot use an operation across rows, such as sum or convolve");
  if (!prepared.tables.empty()) fail("a fit over chunks cannot use a measured curve");
  if (is_robust(options.loss)) fail("a fit over chunks takes the loss 'squares' or 'poisson'");
  if (!options.by.empty() || !options.subject_to.empty() || !options.penalty.empty() ||
      options.intervals != Intervals::none) {
    fail("a fit over chunks has no groups, constraints, penalties or intervals");
  }
}

}  // namespace

ChunkFold fold_chunk(const Model& model, const Data& data, const FitOptions& options,
                     std::span<const double> point, Fold kind, std::size_t padding) {
  FitProblem problem = set_up(model, data, options);
  problem.rows.count -= padding;
  ChunkFold chunk = {.rows = problem.rows.count, .skipped = problem.rows.skipped};
  if (chunk.rows == 0) return chunk;
  if (padding > 0) measure_response(problem);
  const std::span<const double> response = problem.response();
  double moment = 0;
  for (std::size_t row = 0; row < chunk.rows; ++row) {
    const double precision = precision_at(problem, row);
    chunk.weight += precision * precision;
    moment += precision * precision * (response[row] - response[0]);
  }
  chunk.mean = response[0] + moment / chunk.weight;
  chunk.spread = problem.data_spread;
  chunk.triangle.resize(triangle_size(point.size() + 1));
  chunk.cost = make_residuals(problem)->fold(point, kind, chunk.triangle);
  return chunk;
}

FitResult fit_chunks(const Model& model, const Data& sample, const FitOptions& options,
                     const FitResult& pilot, const FoldChunks& fold) {
  FitProblem problem = set_up(model, sample, options);
  const PreparedModel& prepared = *problem.prepared;
  require_separable(prepared, options);
  std::vector<double> start = slots_of(pilot);
  start.resize(prepared.free_count);
  ChunkedResiduals residuals(fold);
  const ChunkFold whole = residuals.total(start, Fold::gram);
  problem.data_spread = whole.spread;
  problem.data_squared = prepared.noise.is_counting()
                             ? whole.weight * whole.mean
                             : whole.spread + whole.weight * whole.mean * whole.mean;
  problem.rows.skipped = whole.skipped;
  squares::Problem all = problem.with(residuals);
  all.rows = whole.rows;
  const auto solve = options.max_iterations ? squares::solve_once : squares::solve;
  const Found found = {solve(all, start, settings_of(options)), pilot.warns("restarted")};

  // Only the test for structure in the residuals is left to the sample.
  const squares::Solution& solution = found.solution;
  const std::size_t rank =
      solution.status == Status::converged ? solution.determination.rank : start.size();
  const auto freedom = static_cast<double>(whole.rows - rank);
  const double variance = freedom > 0 ? solution.cost / freedom : unknown;
  const Dispersion scatter = prepared.noise.is_absolute()
                                 ? Dispersion()
                                 : Dispersion{std::sqrt(variance), variance, variance, freedom};
  FitResult result = summarize(problem, found, scatter);
  result.model = model.formula();
  result.level = options.level;
  result.points = whole.rows;
  add_statistics(rank, result);
  add_derived(problem, solution, scatter, Quantities(prepared, options.derive), result);
  return result;
}

}  // namespace talweg::batch
