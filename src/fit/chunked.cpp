// One fit whose rows lie in chunks elsewhere.
#include "fit/chunked.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "expr/analysis.hpp"
#include "fit/pipeline.hpp"
#include "fit/summary.hpp"
#include "kernel/triangle.hpp"
#include "problem/curve/residuals.hpp"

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
class Passes {
 public:
  explicit Passes(const FoldChunks& fold_chunks) : fold_chunks_(fold_chunks) {}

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

 private:
  const FoldChunks& fold_chunks_;
  std::vector<double> point_;
  Fold kind_ = Fold::gram;
  ChunkFold total_;
};

class ChunkedResiduals final : public squares::Residuals {
 public:
  explicit ChunkedResiduals(Passes& passes) : passes_(passes) {}

  double fold(std::span<const double> point, Fold kind, std::span<double> triangle) override {
    const ChunkFold& total = passes_.total(point, kind);
    std::ranges::copy(total.triangle, triangle.begin());
    return total.cost;
  }

 private:
  Passes& passes_;
};

void require_separable(const PreparedModel& prepared, const FitOptions& options) {
  if (!is_row_by_row(prepared.graph, {&prepared.curve, 1}) && prepared.measured.empty())
    fail("a fit over chunks cannot use an operation across rows, such as sum or convolve");
  if (!prepared.tables.empty()) fail("a fit over chunks cannot use a measured curve");
  if (is_robust(options.loss)) fail("a fit over chunks takes the loss 'squares' or 'poisson'");
  if (!options.by.empty() || !options.subject_to.empty() || !options.penalty.empty() ||
      options.intervals > Intervals::symmetric) {
    fail(
        "a fit over chunks has no groups, constraints, penalties, or profile or bootstrap "
        "intervals");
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
  Passes passes(fold);
  const auto set_up_remote = [&](std::size_t, const FitOptions& given) {
    FitProblem problem = set_up(model, sample, given);
    require_separable(*problem.prepared, given);
    const ChunkFold& whole = passes.total(problem.start(), Fold::gram);
    problem.set_moments(whole.weight, whole.mean, whole.spread);
    problem.rows.skipped = whole.skipped;
    problem.remote = [&] { return std::make_unique<ChunkedResiduals>(passes); };
    problem.remote_rows = whole.rows;
    return problem;
  };
  // The pilot has done the search.
  FitOptions onward = options;
  onward.start = pilot.values();
  onward.search = false;
  onward.method.clear();
  onward.global = false;
  FitResult result = fit_blocks({.set_up = set_up_remote}, onward);
  result.model = model.formula();
  if (pilot.warns("restarted")) result.warnings.push_back(restarted_warning());
  return result;
}

}  // namespace talweg::batch
