// Trying points on a sample: solving exactly for the linear parameters, and descending.
#include "start/trials.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/interrupt.hpp"
#include "kernel/triangle.hpp"
#include "ode/integrator.hpp"
#include "problem/curve/residuals.hpp"
#include "solve/squares/descent.hpp"
#include "start/trial_calls.hpp"

namespace talweg::start {
namespace {

std::vector<std::size_t> marked(std::span<const char> marks) {
  std::vector<std::size_t> indices;
  for (std::size_t i = 0; i < marks.size(); ++i) {
    if (marks[i] != 0) indices.push_back(i);
  }
  return indices;
}

// The work of folding some columns and solving with them.
double work_of(const FitProblem& sample, const Program& program, std::size_t columns) {
  const auto size = static_cast<double>(columns + 1);
  const auto rows = static_cast<double>(sample.rows.count);
  double row_work = size * size / 16;
  for (const Stage& stage : program.stages) {
    for (const Pass& pass : stage.passes)
      row_work += 0.3 * static_cast<double>(pass.instructions.size());
    row_work += 20 * static_cast<double>(stage.crossings.size());
  }
  if (sample.prepared->callback) row_work += 3 * size;
  return 500 + size * size * (10 + size / 4) + rows * row_work;
}

// While it lives, the differential equations that a function solves count as work. They count at
// about a tenth of their time, since a search needs thousands of trials even if each is slow.
class IntegrationWork {
 public:
  explicit IntegrationWork(double& work) : work_(work) {}
  ~IntegrationWork() { work_ += for_each_component_step * (ode::work_of_thread() - before_); }

 private:
  static constexpr double for_each_component_step = 2;
  double& work_;
  double before_ = ode::work_of_thread();
};

}  // namespace

// The residuals as a function of the linear parameters alone. `fold` takes the whole point.
class Trials::Basis final : public squares::Residuals {
 public:
  Basis(const FitProblem& sample, std::span<const std::size_t> linear)
      : sample_(sample),
        linear_(linear),
        slots_(sample.slots),
        program_(compile_basis(*sample.prepared, linear)),
        evaluator_(program_, sample.rows.columns, sample.rows.count, sample.threads) {}

  double fold(std::span<const double> point, Fold kind, std::span<double> triangle) override {
    std::ranges::copy(point, slots_.begin());
    if (sample_.prepared->callback) {
      fold_calls(kind, triangle);
    } else {
      evaluator_.run(slots_, {.folded = triangle, .fold = kind});
    }
    const std::span<const double> last = triangle.last(linear_.size() + 1);
    return kind == Fold::gram ? last.back()
                              : std::inner_product(last.begin(), last.end(), last.begin(), 0.0);
  }

  [[nodiscard]] const Program& program() const { return program_; }

 private:
  static Program compile_basis(const PreparedModel& model, std::span<const std::size_t> linear) {
    if (model.callback) return {};
    Outputs outputs;
    for (const std::size_t i : linear) outputs.folded.push_back(model.folded[i]);
    outputs.folded.push_back(model.folded.back());
    Graph graph = model.graph;
    return compile(graph, outputs);
  }

  // Each column is the change that one parameter makes from where all of them are nearest to zero,
  // so that the other terms do not drown it.
  void fold_calls(Fold kind, std::span<double> triangle) {
    const std::size_t rows = sample_.rows.count;
    table_.resize(rows * (linear_.size() + 2));
    const auto column = [&](std::size_t k) { return std::span(table_).subspan(k * rows, rows); };
    std::vector<double> low = slots_;
    for (const std::size_t i : linear_)
      low[i] = std::clamp(0.0, sample_.lower[i], sample_.upper[i]);
    const std::span<double> base = column(linear_.size());
    const std::span<double> residuals = column(linear_.size() + 1);
    call_model(sample_, low, base);
    for (std::size_t row = 0; row < rows; ++row)
      residuals[row] = (base[row] - sample_.response()[row]) * precision_at(sample_, row);
    for (std::size_t k = 0; k < linear_.size(); ++k) {
      const std::size_t i = linear_[k];
      const double from = low[i];
      const double reach = std::max({1.0, std::abs(from), std::abs(base[0])});
      low[i] = std::clamp(from + (from < sample_.upper[i] ? reach : -reach), sample_.lower[i],
                          sample_.upper[i]);
      call_model(sample_, low, column(k));
      for (std::size_t row = 0; row < rows; ++row) {
        double& slope = column(k)[row];
        slope = (slope - base[row]) / (low[i] - from) * precision_at(sample_, row);
        residuals[row] += slope * (slots_[i] - from);
      }
      low[i] = from;
    }
    std::ranges::copy(residuals, base.begin());
    fold_stored(kind, table_.data(), rows, linear_.size() + 1, 1, rows, triangle);
  }

  const FitProblem& sample_;
  std::span<const std::size_t> linear_;
  std::vector<double> slots_;
  Program program_;
  Evaluator evaluator_;
  std::vector<double> table_;
};

Trials::Trials(const FitProblem& sample)
    : sample_(sample),
      linear_(marked(sample.prepared->linear)),
      residuals_(make_residuals(sample)),
      basis_(std::make_unique<Basis>(sample, linear_)),
      curve_(sample),
      model_(*basis_, linear_.size()),
      penalty_(linear_.size()),
      step_(linear_.size()),
      projection_work_(1000 + work_of(sample, basis_->program(), linear_.size())),
      descent_work_(work_of(sample, sample.prepared->linearization, sample.lower.size())),
      first_slow_seconds_(trial_calls.slow_seconds) {}

Trials::~Trials() = default;

// The usual limit then allows some ten seconds. The first is free, so that a busy machine does not
// change the course of a quick search.
double Trials::work() const {
  constexpr double work_of_second = 3e6;
  return work_ + work_of_second * std::max(trial_calls.slow_seconds - first_slow_seconds_ - 1, 0.0);
}

// Leaves the step in `step_`, and returns its weakest pivot. A parameter that would cross a bound
// is stopped there, and the rest are solved for again.
double Trials::step_linear(std::span<const double> point, std::span<const char> held) {
  for (std::size_t k = 0; k < linear_.size(); ++k)
    penalty_[k] = !held.empty() && held[linear_[k]] != 0 ? -1 : 0;
  const double weakest = model_.solve(penalty_, step_);
  for (bool again = true; again;) {
    again = false;
    for (std::size_t k = 0; k < linear_.size(); ++k) {
      if (penalty_[k] < 0) continue;
      const std::size_t i = linear_[k];
      const double allowed =
          std::clamp(step_[k], sample_.lower[i] - point[i], sample_.upper[i] - point[i]);
      if (allowed == 0 && step_[k] != 0) {
        penalty_[k] = -1;
        again = true;
      }
      step_[k] = allowed;
    }
    if (again) model_.solve(penalty_, step_);
  }
  return weakest;
}

void Trials::project(Candidate& candidate, std::span<const char> held) {
  constexpr int most_solves = 4;
  const IntegrationWork counted(work_);
  std::vector<double>& point = candidate.point;
  Fold kind = Fold::gram;
  for (int solves = 1; solves <= most_solves; ++solves) {
    work_ += projection_work_;
    const double before = model_.evaluate(point, kind);
    candidate.cost = std::isnan(before) ? infinity : before;
    if (std::isnan(before)) return;
    if (step_linear(point, held) < 1e-10 && std::exchange(kind, Fold::qr) == Fold::gram) continue;
    const double cost = before - model_.decrease(step_);
    if (!std::isfinite(cost)) return;
    candidate.cost = std::max(cost, 1e-12 * before);
    bool stopped = false;
    for (std::size_t k = 0; k < linear_.size(); ++k) {
      const std::size_t i = linear_[k];
      if (penalty_[k] < 0 || step_[k] == 0) continue;
      stopped |= step_[k] == sample_.lower[i] - point[i] || step_[k] == sample_.upper[i] - point[i];
      point[i] = std::clamp(point[i] + step_[k], sample_.lower[i], sample_.upper[i]);
    }
    // A solve from far away is accurate only relative to that distance.
    if (!stopped && cost >= 1e-5 * before) return;
  }
}

void Trials::descend(Candidate& candidate, std::span<const char> held, std::size_t iterations,
                     double tolerance) {
  const IntegrationWork counted(work_);
  const squares::Problem problem = sample_.with(*residuals_);
  const squares::Settings settings = {
      .tolerance = tolerance, .max_iterations = iterations, .projecting = !linear_.empty()};
  squares::Iterate at(problem, candidate.point);
  squares::Descent(at, settings).run(Fold::gram, squares::initial_damping, held);
  work_ += descent_work_ * static_cast<double>(at.evaluations);
  candidate = {std::move(at.point), std::isnan(at.cost) ? infinity : at.cost};
}

bool Trials::is_determined(std::span<const double> point) {
  squares::DenseModel model(*residuals_, point.size());
  std::vector<double> step(point.size());
  return std::isfinite(model.evaluate(point, Fold::gram)) &&
         model.solve(std::vector<double>(point.size()), step) > 1e-9;
}

std::vector<double> Trials::significance(std::span<const double> point,
                                         std::span<const Term> terms) {
  const std::size_t size = point.size();
  squares::DenseModel model(*residuals_, size);
  const double cost = model.evaluate(point, Fold::qr);
  std::vector<double> scores(terms.size());
  if (std::isnan(cost)) return scores;
  std::vector<char> dead(size);
  for (std::size_t i = 0; i < size; ++i) dead[i] = model.diagonal(static_cast<int>(i)) > 0 ? 0 : 1;
  const squares::Determination found = model.determine(dead);
  for (std::size_t t = 0; t < terms.size(); ++t) {
    if (terms[t].linear.empty()) scores[t] = infinity;
    for (const std::size_t i : terms[t].linear) {
      const double variance = found.variance(i) * (cost / static_cast<double>(sample_.rows.count));
      if (found.determines_parameter(i))
        scores[t] = std::max(scores[t], std::abs(point[i]) / std::sqrt(variance));
    }
  }
  return scores;
}

std::vector<double> Trials::residuals(std::span<const double> point) {
  std::vector<double> values(sample_.rows.count);
  curve_.loss_residuals(point, 0, values);
  return values;
}

void Trials::descend_past_jumps(Candidate& candidate, const Indices& jumps,
                                std::span<const char> held, std::size_t iterations,
                                double tolerance) {
  descend(candidate, held, iterations, tolerance);
  if (jumps.empty() || !std::isfinite(candidate.cost)) return;
  std::vector<char> still(held.begin(), held.end());
  still.resize(candidate.point.size());
  for (const std::size_t i : jumps) still[i] = 1;
  descend(candidate, still, iterations, tolerance);
}

// Steps parameter i either way, and its partner `sign` times as far. The step is halved when
// neither way is better, until neither changes the cost.
void Trials::slide(Candidate& best, std::size_t i, std::size_t partner, double sign, double step) {
  constexpr int most_tries = 100;
  constexpr double least_change = 1e-9;
  bool responds = true;
  for (int tries = 0; tries < most_tries && responds && !interrupted(); ++tries) {
    responds = false;
    bool moved = false;
    for (const double side : {step, -step}) {
      Candidate trial = best;
      for (const auto& [k, shift] : {std::pair(i, side), std::pair(partner, sign * side)})
        trial.point[k] = std::clamp(trial.point[k] + shift, sample_.lower[k], sample_.upper[k]);
      project(trial, {});
      moved = is_lower(trial.cost, best.cost, least_change);
      responds |= moved || is_lower(best.cost, trial.cost, least_change);
      if (!moved) continue;
      best = std::move(trial);
      break;
    }
    if (!moved) step /= 2;
  }
}

bool Trials::slide_jumps(Candidate& candidate, const Indices& jumps) {
  if (jumps.empty() || !std::isfinite(candidate.cost)) return false;
  double range = 0;
  for (const BoundName& predictor : sample_.prepared->predictors) {
    const auto [least, most] = std::ranges::minmax(sample_.rows.column(predictor.column));
    range = std::max(range, most - least);
  }
  const double before = candidate.cost;
  for (std::size_t k = 0; k < jumps.size(); ++k) {
    const std::size_t i = jumps[k];
    slide(candidate, i, i, 0, std::max(range, std::abs(candidate.point[i])) / 5);
    if (k == 0) continue;
    // Of a centre and a width, it takes both to move just one edge.
    for (const double sign : {1, -1}) slide(candidate, jumps[k - 1], i, sign, range / 10);
  }
  return candidate.cost < before;
}

bool Trials::is_exact(double cost) const {
  return cost <= std::max(1e-18 * sample_.data_spread, 1e-28 * sample_.data_squared);
}

bool Trials::is_lower(double cost, double other, double fraction) const {
  const double rounding = 1e-28 * sample_.data_squared;
  return cost * (1 + fraction) + 2 * std::sqrt(cost) * std::sqrt(rounding) + rounding < other;
}

}  // namespace talweg::start
