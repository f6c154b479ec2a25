// Choosing units for the variables, and evaluating a task in them.
#include "solve/task/units.hpp"

#include "solve/task/linearization.hpp"

namespace talweg::descent {
namespace {

// The mean and the spread of some logarithms.
struct Moments {
  double count = 0;
  double sum = 0;
  double squares = 0;

  void add(double value) { *this = {count + 1, sum + value, squares + value * value}; }
  [[nodiscard]] double mean() const { return count > 0 ? sum / count : 0; }
  [[nodiscard]] double spread() const { return squares - sum * mean(); }
};

void times_each(Out values, In factors) {
  std::ranges::transform(values, factors, values.begin(), std::multiplies());
}

// Gives the task's evaluators their own units, and brings back what they return.
class InUnits final : public Evaluator, public VectorEvaluator {
 public:
  InUnits(const Task& task, In units) : task_(task), units_(units) {
    precision = task.objective.precision;
  }

  double value(In z) override { return task_.objective.value(own(z)); }
  double gradient(In z, Out gradient) override {
    const double value = task_.objective.gradient(own(z), gradient);
    times_each(gradient, units_);
    return value;
  }
  void hessian(In z, Matrix& hessian) override {
    task_.objective.hessian(own(z), hessian);
    for (std::size_t i = 0; i < hessian.rows; ++i) {
      times_each(hessian[i], units_);
      multiply(hessian[i], units_[i]);
    }
  }
  bool sparse_hessian(In z, Jacobian& lower) override {
    return task_.objective.sparse_hessian(own(z), lower) && rescale(lower, true);
  }
  void hessian_times(In z, In gradient, In direction, Out product) override {
    Vector slopes(gradient.size());
    std::ranges::transform(gradient, units_, slopes.begin(), std::divides());
    const Vector along = own(direction);
    task_.objective.hessian_times(own(z), slopes, along, product);
    times_each(product, units_);
  }

  [[nodiscard]] std::size_t count() const override { return task_.limits.size(); }
  using Evaluator::values;
  void values(In z, Out values) override { task_.constraints->values(own(z), values); }
  void jacobian(In z, Out values, Jacobian& jacobian) override {
    task_.constraints->jacobian(own(z), values, jacobian);
    rescale(jacobian, false);
  }
  void add_hessian(In z, In weights, Matrix& hessian) override {
    Matrix part(hessian.rows, hessian.rows);
    task_.constraints->add_hessian(own(z), weights, part);
    for (std::size_t i = 0; i < part.rows; ++i) {
      times_each(part[i], units_);
      move_along(hessian[i], units_[i], part[i], hessian[i]);
    }
  }
  bool sparse_hessian(In z, In weights, Jacobian& lower) override {
    return task_.constraints->sparse_hessian(own(z), weights, lower) && rescale(lower, true);
  }

 private:
  const Vector& own(In z) {
    x_.assign(z.begin(), z.end());
    times_each(x_, units_);
    return x_;
  }

  bool rescale(Jacobian& matrix, bool rows_too) const {
    double* next = matrix.values.data();
    matrix.for_each([&](std::size_t i, std::size_t j, double) {
      *next++ *= units_[j] * (rows_too ? units_[i] : 1);
    });
    return true;
  }

  const Task& task_;
  In units_;
  Vector x_;
};

}  // namespace

Vector natural_units(const Task& task, In start) {
  // In powers of two: the range of the starts, and the deviation of a function's slopes.
  constexpr double least_range = 10;
  constexpr double least_deviation = 3;
  Interval sizes = {infinity, 0};
  for (const double x : start) {
    if (x != 0) sizes = {std::min(sizes.lower, std::abs(x)), std::max(sizes.upper, std::abs(x))};
  }
  Linearization constraints;
  Point point{{start.begin(), start.end()}};
  if (!(sizes.upper > std::exp2(least_range) * sizes.lower) || !task.structure.exact_hessian ||
      !task.evaluate(point) || !constraints.update(task, start) ||
      constraints.slopes.form == Jacobian::Form::products)
    return {};
  // The objective is the last row.
  const auto for_each_slope = [&](const auto& visit) {
    const auto take = [&](std::size_t row, std::size_t i, double slope) {
      if (std::isnormal(slope)) visit(row, i, std::logb(slope));
    };
    constraints.slopes.for_each(take);
    for (std::size_t i = 0; i < start.size(); ++i) take(task.limits.size(), i, point.gradient[i]);
  };
  std::vector<Moments> given(task.limits.size() + 1);
  std::vector<Moments> rescaled = given;
  for_each_slope([&](std::size_t row, std::size_t i, double power) {
    if (start[i] == 0) return;
    given[row].add(power);
    rescaled[row].add(power + std::logb(start[i]));
  });
  double gain = 0;
  for (std::size_t row = 0; row < given.size(); ++row) {
    const double chance = least_deviation * least_deviation * std::max(given[row].count - 1, 0.0);
    gain += given[row].spread() - std::max(2 * rescaled[row].spread(), chance);
  }
  if (!(gain > 0)) return {};
  // A start may be zero or nearly so, and then the unit is that which evens its steepest slope.
  Vector units(start.size(), infinity);
  for_each_slope([&](std::size_t row, std::size_t i, double power) {
    if (rescaled[row].count > 0) units[i] = std::min(units[i], rescaled[row].mean() - power);
  });
  for (std::size_t i = 0; i < units.size(); ++i) {
    const double evening = units[i] < infinity ? std::exp2(std::round(units[i])) : 0;
    units[i] = std::exp2(std::logb(magnitude(std::max(std::abs(start[i]), evening))));
  }
  return units;
}

std::optional<Outcome> solve_in_units(
    const Task& task, In start, In units, Progress& progress,
    const std::function<std::optional<Outcome>(const Task&, In)>& solve) {
  if (units.empty()) return solve(task, start);
  std::vector<Interval> sides(start.size());
  Vector from(start.size());
  for (std::size_t i = 0; i < sides.size(); ++i) {
    sides[i] = {task.box[i].lower / units[i], task.box[i].upper / units[i]};
    from[i] = start[i] / units[i];
  }
  InUnits functions(task, units);
  const Box box(sides);
  progress.units = units;
  std::optional<Outcome> outcome =
      solve({functions, box, task.structure, &functions, task.limits}, from);
  progress.units = {};
  if (!outcome) return outcome;
  times_each(outcome->point.x, units);
  Vector& gradient = outcome->point.gradient;
  std::ranges::transform(gradient, units, gradient.begin(), std::divides());
  outcome->hessian = {};
  return outcome;
}

}  // namespace talweg::descent
