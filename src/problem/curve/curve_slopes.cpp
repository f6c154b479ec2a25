// The model's derivatives and its value, stored for each row; and their whitening, for generalized
// least squares (Aitken, 1935).
#include "problem/curve/curve_slopes.hpp"

#include <algorithm>

#include "expr/derivative.hpp"
#include "linalg/dense.hpp"
#include "problem/curve/residuals.hpp"

namespace talweg {
namespace {

class CorrelatedResiduals final : public squares::Residuals {
 public:
  explicit CorrelatedResiduals(const FitProblem& problem)
      : problem_(problem),
        slopes_(problem),
        table_(problem.rows.count * (problem.prepared->free_count + 1)) {}

  double fold(std::span<const double> point, Fold kind, std::span<double> triangle) override {
    const std::size_t rows = problem_.rows.count;
    slopes_.write(point, problem_.rows.columns, kind, table_);
    const std::span<double> residuals = std::span(table_).last(rows);
    linalg::subtract(residuals, problem_.response(), residuals);
    for (std::size_t first = 0; first < table_.size(); first += rows) {
      linalg::solve_lower(*problem_.noise_data.covariance_factor,
                          std::span(table_).subspan(first, rows));
    }
    fold_stored(kind, table_.data(), rows, point.size() + 1, 1, rows, triangle);
    return linalg::dot(residuals, residuals);
  }

  [[nodiscard]] double resolution() const override {
    return slopes_.takes_differences() ? squares::resolution_of_differences
                                       : Residuals::resolution();
  }

 private:
  const FitProblem& problem_;
  CurveSlopes slopes_;
  std::vector<double> table_;
};

}  // namespace

Program compile_slopes(PreparedModel& prepared) {
  Outputs outputs;
  for (const NodeId slope : derivatives(prepared.graph, prepared.curve, prepared.free_count))
    outputs.columns.push_back({slope});
  outputs.columns.push_back({prepared.curve});
  return compile(prepared.graph, outputs);
}

CurveSlopes::CurveSlopes(const FitProblem& problem)
    : problem_(problem), slots_(problem.slots), starts_(problem.prepared->free_count + 1) {
  if (!problem.prepared->callback) evaluator_.emplace(problem.prepared->slopes);
}

void CurveSlopes::write(std::span<const double> point, std::span<const double* const> columns,
                        Fold kind, std::span<double> table) {
  const std::size_t rows = table.size() / starts_.size();
  if (!evaluator_) {
    const double* x = columns[problem_.prepared->predictors.at(0).column];
    return write_callback_slopes(problem_, {x, rows}, point, kind, table);
  }
  std::ranges::copy(point, slots_.begin());
  for (std::size_t k = 0; k < starts_.size(); ++k) starts_[k] = &table[k * rows];
  evaluator_->bind(columns, rows);
  evaluator_->run(slots_, {.columns = starts_});
  if (!linalg::all_finite(table)) evaluator_->run(slots_, {.columns = starts_, .zero_wins = true});
}

bool CurveSlopes::takes_differences() const {
  return !evaluator_ && !problem_.prepared->callback->jacobian;
}

std::unique_ptr<squares::Residuals> make_correlated_residuals(const FitProblem& problem) {
  return std::make_unique<CorrelatedResiduals>(problem);
}

}  // namespace talweg
