// The sandwich estimate, folded a block of rows at a time.
#include "fit/sandwich.hpp"

#include <algorithm>
#include <cassert>
#include <cmath>
#include <utility>

#include "eval/evaluator.hpp"
#include "kernel/triangle.hpp"
#include "linalg/vectors.hpp"

namespace talweg {
namespace {

// Runs the autoregression down a column, from the terms that precede it, and leaves its last terms
// in their place. What has died away becomes zero, which a fold can skip.
void filter_column(const Autoregression& series, double negligible, std::span<double> last_terms,
                   std::span<double> column) {
  if (last_terms.empty()) return;
  for (double& entry : column) {
    for (std::size_t k = 0; k < last_terms.size(); ++k)
      entry += series.coefficients[k] * last_terms[k];
    if (std::abs(entry) < negligible) entry = 0;
    std::shift_right(last_terms.begin(), last_terms.end(), 1);
    last_terms[0] = entry;
  }
}

// The packed fold of columns whose Gram matrix is JᵀΣJ, in units of the variance `unit`².
std::vector<double> fold_noise(const FitProblem& problem, const RowNoise& noise,
                               const squares::Solution& solution, double unit, Fold kind) {
  constexpr std::size_t block_rows = 512;
  constexpr double negligible_share = 1e-14;
  const std::size_t size = solution.point.size();
  const std::size_t rows = noise.order.size();
  const Autoregression& series = noise.correlation;
  const std::size_t lags = series.coefficients.size();

  Graph graph = problem.prepared->graph;
  Outputs slopes;
  for (std::size_t j = 0; j < size; ++j) slopes.columns.push_back({problem.prepared->folded[j]});
  const Program program = compile(graph, slopes);
  const std::vector<double> slots = problem.slots_at(solution.point);
  const FitProblem ordered = view_of(problem, noise.order);
  std::vector<const double*> inputs = ordered.rows.columns;
  Evaluator evaluator(program, inputs, rows);

  std::vector<double> block(size * block_rows);
  std::vector<double*> columns(size);
  for (std::size_t j = 0; j < size; ++j) columns[j] = &block[j * block_rows];
  std::vector<double> last_terms(size * lags);
  std::vector<double> part(triangle_size(size));
  std::vector<double> total(part.size());
  // The filter runs on beyond the last row, until it has died away.
  const std::size_t end = rows + series.memory(rows);
  for (std::size_t first = 0; first < end; first += block_rows) {
    const std::size_t count = std::min(block_rows, end - first);
    const std::size_t real = std::min(count, rows - std::min(first, rows));
    if (real > 0) {
      for (std::size_t k = 0; k < std::min(inputs.size(), problem.prepared->first_table()); ++k) {
        if (inputs[k] != nullptr) inputs[k] = ordered.rows.columns[k] + first;
      }
      evaluator.bind(inputs, real);
      evaluator.run(slots, {.columns = columns, .zero_wins = true});
    }
    for (std::size_t j = 0; j < size; ++j) {
      const std::span column(columns[j], count);
      for (std::size_t k = 0; k < real; ++k)
        column[k] *= noise.deviation[first + k] * (series.innovation / unit);
      std::ranges::fill(column.subspan(real), 0.0);
      filter_column(series, negligible_share * solution.determination.column_norms[j],
                    std::span(last_terms).subspan(j * lags, lags), column);
    }
    fold_stored(kind, block.data(), count, size, 1, block_rows, part);
    merge_folds(kind, size, part, total);
  }
  return total;
}

// Wᵀ·C·W, where C is the matrix that was folded and `whitening` is Wᵀ.
linalg::Matrix whitened_fold(std::span<const double> triangle, Fold kind,
                             const linalg::Matrix& whitening) {
  linalg::Matrix square(whitening.columns, whitening.columns);
  for (std::size_t j = 0; j < square.rows; ++j) {
    for (std::size_t i = 0; i <= j; ++i) {
      square(j, i) = triangle[packed(i, j)];
      if (kind == Fold::gram) square(i, j) = square(j, i);
    }
  }
  if (kind == Fold::gram) return linalg::restricted(square, whitening);
  return linalg::restricted(linalg::Matrix::identity(square.rows),
                            linalg::product(whitening, square));
}

}  // namespace

Sandwich::Sandwich(const FitProblem& problem, const RowNoise& noise, squares::Solution& solution,
                   Dispersion& scatter)
    : plain_(solution.determination.rank, solution.point.size()) {
  assert(noise.order.size() == problem.rows.count && problem.noise().loss == Loss::squares);
  squares::Determination& found = solution.determination;
  std::copy_n(found.whitening.begin(), plain_.values.size(), plain_.values.begin());
  if (found.rank == 0 || !(scatter.variance > 0)) return;
  const Fold kind = found.inflation > squares::most_gram_inflation ? Fold::qr : Fold::gram;
  linalg::Matrix meat = whitened_fold(
      fold_noise(problem, noise, solution, std::sqrt(scatter.variance), kind), kind, plain_);
  // With the meat as L·Lᵀ, the new whitening is W·L.
  if (!linalg::factor_cholesky(meat, 0)) return;
  linalg::Matrix upper(found.rank, found.rank);
  for (std::size_t j = 0; j < found.rank; ++j) {
    for (std::size_t i = 0; i <= j; ++i) upper(i, j) = meat(j, i);
  }
  found.whitening = linalg::product(upper, plain_).values;
  scatter.rows = &noise;
}

void Sandwich::add_profile_intervals(const Refittable& fit, FitResult& result) const {
  const std::vector<Estimate*> estimates = estimates_of(result);
  const Expansion all = fit.quantities.at(fit.joint.slots_at(fit.point, 0));
  // Only an estimate that has an error is profiled, so they are given theirs one at a time.
  std::vector<double> errors(estimates.size());
  for (std::size_t k = 0; k < errors.size(); ++k)
    errors[k] = std::exchange(estimates[k]->error, unknown);
  std::vector<double> rates(plain_.rows);
  for (std::size_t k = 0; k < errors.size(); ++k) {
    plain_.times(std::span(all.slopes).subspan(k * plain_.columns, plain_.columns), rates);
    Dispersion own = fit.scatter;
    if (errors[k] > 0) own.cost_unit = std::pow(errors[k] / linalg::norm(rates), 2);
    estimates[k]->error = errors[k];
    talweg::add_profile_intervals({fit.joint, fit.point, own, fit.quantities, fit.restrictions},
                                  {&result, 1}, result);
    estimates[k]->error = unknown;
  }
  for (std::size_t k = 0; k < errors.size(); ++k) estimates[k]->error = errors[k];
}

}  // namespace talweg
