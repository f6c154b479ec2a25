// One fit whose rows lie in chunks elsewhere.
#include "fit/chunked.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/budget.hpp"
#include "core/fail.hpp"
#include "expr/analysis.hpp"
#include "fit/pipeline.hpp"
#include "fit/predict/predictor.hpp"
#include "fit/single.hpp"
#include "fit/summary.hpp"
#include "kernel/triangle.hpp"
#include "problem/curve/centring.hpp"
#include "problem/curve/curve_values.hpp"
#include "problem/curve/residuals.hpp"
#include "start/sample.hpp"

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
  total.log_weight += chunk.log_weight;
  merge_folds(kind, columns, chunk.triangle, total.triangle);
}

// It remembers the last fold, since each is a pass over all the data.
class Passes {
 public:
  explicit Passes(const Chunks& chunks) : chunks_(chunks) {}

  const ChunkFold& total(std::span<const double> point, Fold kind) {
    if (!total_.triangle.empty() && kind == kind_ && std::ranges::equal(point, point_))
      return total_;
    point_.assign(point.begin(), point.end());
    kind_ = kind;
    total_ = {.triangle = std::vector<double>(triangle_size(point.size() + 1))};
    for (const ChunkFold& chunk : chunks_.fold(point, kind))
      add_chunk(chunk, kind, point.size() + 1, total_);
    return total_;
  }

 private:
  const Chunks& chunks_;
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
  if (options.loss != Loss::squares && options.loss != Loss::poisson)
    fail("a fit over chunks takes the loss 'squares' or 'poisson'");
  if (!prepared.noise.is_per_row() || prepared.noise.follows_fit)
    fail("a fit over chunks takes no errors in x, covariance, or noise that follows the fit");
  if (!options.test.empty() || !options.versus.empty())
    fail("a fit over chunks tests no hypothesis, and compares no models");
  if (!options.by.empty() || !options.subject_to.empty() || !options.penalty.empty() ||
      options.intervals > Intervals::symmetric) {
    fail(
        "a fit over chunks has no groups, constraints, penalties, or profile or bootstrap "
        "intervals");
  }
}

bool chunks_show_structure(const Chunks& chunks, std::span<const double> point,
                           double data_squared) {
  SerialTest<double> test = {};
  for (const ChunkSerial& chunk : chunks.test(point, 1 / std::sqrt(data_squared))) {
    for (std::size_t level = 0; level < chunk.size(); ++level) {
      test.sums[level].products += chunk[level][0];
      test.sums[level].squared_products += chunk[level][1];
      test.sums[level].squares += chunk[level][2];
    }
  }
  return test.sums[0].squares > least_misfit * least_misfit &&
         std::ranges::any_of(test.sums, &SerialSums<double>::fails);
}

// The references of a centred fit travel to the chunks at the end of each point.
Chunks with_references(const Chunks& chunks, std::span<const double> references) {
  const auto extend = [references](const auto& pass) {
    return [&pass, references](std::span<const double> point, auto argument) {
      std::vector<double> extended(point.begin(), point.end());
      extended.insert(extended.end(), references.begin(), references.end());
      return pass(extended, argument);
    };
  };
  return {.fold = extend(chunks.fold), .test = extend(chunks.test)};
}

// Takes those references off the point.
FitProblem set_up_chunk(const Model& model, const Data& data, const FitOptions& options,
                        std::span<const double>& point) {
  FitProblem problem = set_up(model, data, options);
  Centring(problem, options, point.subspan(problem.lower.size())).apply(0, problem);
  point = point.first(problem.lower.size());
  return problem;
}

// From a fit to the sample, which has done the search, to the minimum over all the rows.
FitResult fit_onward(const Model& model, const Data& sample, const FitOptions& options,
                     const FitResult& pilot, const Chunks& plain_chunks) {
  const Chunks chunks = with_references(plain_chunks, pilot.centred.references);
  Passes passes(chunks);
  const auto set_up_remote = [&](std::size_t, const FitOptions& given) {
    FitProblem problem = set_up(model, sample, given);
    require_separable(*problem.prepared, given);
    Centring(problem, given, pilot.centred.references).apply(0, problem);
    std::copy_n(slots_of(pilot).begin(), problem.lower.size(), problem.slots.begin());
    const ChunkFold& whole = passes.total(problem.start(), Fold::gram);
    problem.set_moments(whole.weight, whole.mean, whole.spread);
    problem.require_squarable();
    problem.rows.skipped = whole.skipped;
    problem.remote = [&] { return std::make_unique<ChunkedResiduals>(passes); };
    problem.remote_rows = whole.rows;
    problem.remote_log_weight = whole.log_weight;
    if (whole.rows > problem.rows.count) {
      problem.remote_structure = [&chunks, norm = problem.data_squared](auto point) {
        return chunks_show_structure(chunks, point, norm);
      };
    }
    return problem;
  };
  FitOptions onward = options;
  onward.method = "lm";
  onward.global = false;
  FitResult result = fit_blocks({.set_up = set_up_remote}, onward);
  result.model = model.formula();
  if (pilot.warns("restarted")) result.warnings.push_back(restarted_warning());
  return result;
}

}  // namespace

ChunkFold fold_chunk(const Model& model, const Data& data, const FitOptions& options,
                     std::span<const double> point, Fold kind, std::size_t padding) {
  FitProblem problem = set_up_chunk(model, data, options, point);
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
  chunk.log_weight = log_weight_of(problem);
  chunk.triangle.resize(triangle_size(point.size() + 1));
  chunk.cost = make_residuals(problem)->fold(point, kind, chunk.triangle);
  return chunk;
}

ChunkSerial test_chunk(const Model& model, const Data& data, const FitOptions& options,
                       std::span<const double> point, double unit, std::size_t padding) {
  // A whole number of the largest groups, which stays in the cache.
  constexpr std::size_t longest_run = 1 << 14;
  const FitProblem problem = set_up_chunk(model, data, options, point);
  const std::size_t rows = problem.rows.count - padding;
  CurveValues curve(problem);
  SerialTest<double> test = {};
  std::vector<double> run;
  for (std::size_t first = 0; first < rows; first += run.size()) {
    run.resize(problem.prepared->callback ? problem.rows.count
                                          : std::min(longest_run, rows - first));
    curve.loss_residuals(point, first, run);
    for (std::size_t row = 0; row < std::min(run.size(), rows - first); ++row)
      test.add(run[row] * unit, static_cast<int>(row % longest_run));
  }
  ChunkSerial sums;
  for (std::size_t level = 0; level < sums.size(); ++level) {
    const auto [products, squared_products, squares] = test.sums[level];
    sums[level] = {products, squared_products, squares};
  }
  return sums;
}

std::vector<std::size_t> key_rows_of_chunk(const Model& model, const Data& data,
                                           const FitOptions& options) {
  const FitProblem problem = set_up(model, data, options);
  std::vector<std::size_t> rows = start::find_key_rows(problem);
  for (std::size_t& row : rows) row = problem.rows.number_of(row);
  return rows;
}

// A sample can hide a misfit, so it is all the rows that decide whether a start is given up.
FitResult fit_chunks(const Model& model, const Data& sample, const FitOptions& options,
                     const FitResult& pilot, const Chunks& chunks) {
  const auto go_on = [&](const FitResult& from) {
    return within_budget(options, [&] { return fit_onward(model, sample, options, from, chunks); });
  };
  FitResult result = go_on(pilot);
  if (!result.warns("poor_fit") || follows_start_only(options)) return result;
  if (pilot.warns("restarted")) {
    const FitResult own = fit_single(model, sample, options, OnMisfit::keep);
    return own.warns("restarted") ? result : go_on(own);
  }
  // The pilot was searched if it had no start, or a misfit of its own.
  if (pilot.warns("poor_fit") || !has_nonlinear_start(set_up(model, sample, options)))
    return result;
  FitOptions searching = options;
  searching.global = true;
  const FitResult found = fit_single(model, sample, searching);
  if (!found.warns("restarted")) return result;
  FitResult other = go_on(found);
  return other.converged() && !other.warns("poor_fit") && other.objective < result.objective
             ? std::move(other)
             : std::move(result);
}

}  // namespace talweg::batch
