// The examples of kernel/examples.hpp, and the quality of a single fit, on the host.
#include "batch/examples.hpp"

#include <algorithm>
#include <cmath>

#include "batch/gather.hpp"
#include "problem/curve/curve_values.hpp"
#include "problem/curve/residuals.hpp"
#include "talweg/error.hpp"

namespace talweg::batch {
namespace {

// The `Rows` of kernel/inspection.hpp, with only those that are present.
struct StoredRows {
  explicit StoredRows(std::span<const double> curve) {
    for (int row = 0; row < std::ssize(curve); ++row) {
      if (std::isfinite(curve[row])) rows.push_back({row, curve[row], 1});
    }
  }

  void for_each(auto visit) const { std::ranges::for_each(rows, visit); }
  void in_order(auto visit, auto /*restart*/) const { for_each(visit); }
  [[nodiscard]] static double total(double all) { return all; }
  [[nodiscard]] double mean() const { return survey<double>({}, *this).mean; }

  std::vector<Row<double>> rows;
};

}  // namespace

FitQuality<double> quality_at(const Plan& plan, const Part& part, std::size_t fit,
                              std::span<const double> slots, double cost) try {
  const SmallFitRules& rules = plan.task.rules;
  const Curve curve(plan, part, fit);
  const FitProblem problem = set_up(plan.model, curve.data(), plan.options_at(slots));
  const std::span<const double> point = slots.first(plan.task.size());
  const std::vector<double> values = CurveValues(problem).at(point);
  StoredRows stored(problem.response());
  for (Row<double>& row : stored.rows) {
    row.precision = precision_at(problem, row.index);
    row.model = values[row.index];
  }
  std::vector<double> gram(rules.heights != 0 ? triangle_size(point.size() + 1) : 0);
  if (!gram.empty()) make_residuals(problem)->fold(point, Fold::gram, gram);
  const Survey<double> data = survey<double>(rules, stored);
  return quality_of(rules, static_cast<int>(point.size()), point, gram, data.rows, cost,
                    inspect(rules.loss, stored, data, problem.loss_scale()));
} catch (const InputError&) {
  return {unknown, unknown, unknown, unknown, unknown};
}

void Examples::add(const Example& example) {
  if (count_ == ExampleTable::capacity) return;
  size_ = static_cast<int>(example.point.size());
  entries_.resize((ExampleTable::point + size_ + example.curve.size()) * ExampleTable::capacity);
  const auto at = [&](int row) -> double& {
    return entries_[row * ExampleTable::capacity + count_];
  };
  at(ExampleTable::variance) = example.quality.variance;
  at(ExampleTable::unexplained) = example.quality.unexplained;
  at(ExampleTable::roughness) = example.quality.roughness;
  for (int i = 0; i < size_; ++i) at(ExampleTable::point + i) = example.point[i];
  const StoredRows curve(example.curve);
  const double mean = curve.mean();
  double length = 0;
  for (const Row<double>& row : curve.rows) length = std::hypot(length, row.response - mean);
  for (const Row<double>& row : curve.rows)
    at(ExampleTable::point + size_ + row.index) = (row.response - mean) / length;
  ++count_;
}

Followed<double> Examples::nearest(std::span<const double> curve) const {
  const StoredRows rows(curve);
  return nearest_example(table(), size_, rows, rows.mean());
}

}  // namespace talweg::batch
