// The weighted residuals of a fit, row by row.
#include "problem/curve/misfit.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "expr/analysis.hpp"

namespace talweg::start {

struct Misfit::Compiled {
  std::weak_ptr<const PreparedModel> source;
  Program program;
  bool row_by_row;
};

namespace {

std::shared_ptr<const Misfit::Compiled> compiled_misfit(
    const std::shared_ptr<const PreparedModel>& prepared) {
  thread_local std::vector<std::shared_ptr<const Misfit::Compiled>> remembered;
  for (const auto& known : remembered) {
    if (!known->source.owner_before(prepared) && !prepared.owner_before(known->source))
      return known;
  }
  std::erase_if(remembered, [](const auto& known) { return known->source.expired(); });
  Graph graph = prepared->graph;
  const NodeId residual = prepared->folded.back();
  return remembered.emplace_back(std::make_shared<Misfit::Compiled>(Misfit::Compiled{
      prepared, compile(graph, {.columns = {{residual}}}), is_row_by_row(graph, {&residual, 1})}));
}

}  // namespace

void call_model(const FitProblem& problem, std::span<const double> slots,
                std::span<double> values) {
  const PreparedModel& prepared = *problem.prepared;
  prepared.callback->values(problem.rows.column(prepared.predictors.at(0).column),
                            expand(prepared, slots).values, values);
}

Misfit::Misfit(const FitProblem& problem) : problem_(problem), slots_(problem.slots) {
  if (problem.prepared->callback) return;
  compiled_ = compiled_misfit(problem.prepared);
  evaluator_.emplace(compiled_->program, problem.rows.columns, problem.rows.count);
}

bool Misfit::row_by_row() const { return compiled_ && compiled_->row_by_row; }

void Misfit::write(std::span<const double> point, std::size_t first, std::span<double> residuals) {
  const PreparedModel& prepared = *problem_.prepared;
  std::ranges::copy(point, slots_.begin());
  if (prepared.callback) {
    call_model(problem_, slots_, residuals);
    for (std::size_t row = 0; row < residuals.size(); ++row) {
      residuals[row] = prepared.noise
                           .weigh(residuals[row], problem_.response()[row],
                                  precision_at(problem_, row), slots_[prepared.scale_slot])
                           .residual;
    }
    return;
  }
  if (first > 0) {
    columns_ = problem_.rows.columns;
    for (const double*& column : columns_) column = column != nullptr ? column + first : nullptr;
  }
  evaluator_->bind(first > 0 ? columns_ : problem_.rows.columns, residuals.size());
  double* const destination = residuals.data();
  evaluator_->run(slots_, {.columns = {&destination, 1}});
}

}  // namespace talweg::start
