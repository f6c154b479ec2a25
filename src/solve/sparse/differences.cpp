// A system's Jacobian by differences.
#include "solve/sparse/differences.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "solve/squares/site.hpp"

namespace talweg::sparse {
namespace {

using Group = std::vector<std::size_t>;

class Differences {
 public:
  Differences(const System& system, const Options& bounds, DifferenceOptions options)
      : residuals_(system.residuals),
        rows_(system.rows),
        size_(bounds.lower.size()),
        epsilon_(std::max(system.coarseness, squares::epsilon)),
        lower_(bounds.lower),
        upper_(bounds.upper),
        options_(std::move(options)),
        steps_(size_),
        starts_(size_ + 1) {
    for (const std::int32_t j : options_.column) ++starts_[j + 1];
    if (dense()) std::fill(starts_.begin() + 1, starts_.end(), rows_);
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    form_groups();
  }

  void operator()(In x, In residuals, Care care, Jacobian& jacobian) {
    jacobian.form = dense() ? Jacobian::Form::dense : Jacobian::Form::entries;
    jacobian.row = options_.row;
    jacobian.column = options_.column;
    jacobian.values.resize(starts_.back());
    if (first_residuals_.empty()) first_residuals_.assign(residuals.begin(), residuals.end());
    const bool fixed = !options_.relative_steps.empty();
    const bool afresh = std::exchange(deviation_, care.deviation) != care.deviation;
    const double first_step = deviation_ > 0 ? 1e-3 : std::sqrt(epsilon_);
    for (std::size_t j = 0; j < size_; ++j) {
      const double size = x[j] != 0 ? std::abs(x[j]) : typical(j);
      if (fixed || afresh || steps_[j] == 0)
        steps_[j] = size * (fixed ? options_.relative_steps[j] : first_step);
    }
    // A central difference bears a wider step, and so loses less to rounding.
    const bool central = care.central || options_.central;
    const double widening = central && !fixed && deviation_ == 0 ? std::pow(epsilon_, -1. / 6) : 1;
    std::vector<Group> pending = groups_;
    for (int tries = 0; tries < 5 && !pending.empty(); ++tries) {
      for (std::size_t first = 0; first < pending.size(); first += batch()) {
        const std::span groups =
            std::span(pending).subspan(first, std::min(batch(), pending.size() - first));
        take(groups, x, residuals, central, widening, jacobian);
      }
      pending = fixed ? std::vector<Group>() : resize_steps(x, residuals, jacobian);
    }
  }

  [[nodiscard]] std::size_t calls() const { return groups_.size() * (options_.central ? 2 : 1); }

 private:
  [[nodiscard]] bool dense() const { return options_.row.empty(); }
  [[nodiscard]] double typical(std::size_t j) const {
    return options_.typical_sizes.empty() ? 1 : options_.typical_sizes[j];
  }
  [[nodiscard]] std::size_t batch() const { return options_.evaluate_many ? 64 : 1; }
  [[nodiscard]] std::size_t row_of(std::size_t j, std::size_t entry) const {
    return dense() ? entry - starts_[j] : options_.row[entry];
  }

  // Each pass takes, greedily, the remaining columns that share no row.
  void form_groups() {
    Group left(size_);
    std::iota(left.begin(), left.end(), 0);
    for (std::size_t j = 0; j < size_ && dense(); ++j) groups_.push_back({j});
    std::vector<std::size_t> taken_by(rows_);
    while (!dense() && !left.empty()) {
      Group& group = groups_.emplace_back();
      std::erase_if(left, [&](std::size_t j) {
        const std::span rows =
            std::span(options_.row).subspan(starts_[j], starts_[j + 1] - starts_[j]);
        if (std::ranges::any_of(rows,
                                [&](std::int32_t i) { return taken_by[i] == groups_.size(); }))
          return false;
        for (const std::int32_t i : rows) taken_by[i] = groups_.size();
        group.push_back(j);
        return true;
      });
    }
  }

  // Where a variable goes, on its first side and on its second.
  [[nodiscard]] std::array<double, 2> moved(std::size_t j, double x, double step,
                                            bool central) const {
    const double above = upper_[j] - x;
    const double below = x - lower_[j];
    if (central && 2 * step <= std::min(above, below)) return {x + step, x - step};
    step = std::min(step, steps_[j]);
    return {std::clamp(step <= above || above >= below ? x + step : x - step, lower_[j], upper_[j]),
            x};
  }

  void take(std::span<const Group> groups, In x, In residuals, bool central, double widening,
            Jacobian& jacobian) {
    const std::size_t sides = central ? 2 : 1;
    points_.clear();
    for (std::size_t k = 0; k < groups.size() * sides; ++k) {
      points_.insert(points_.end(), x.begin(), x.end());
      for (const std::size_t j : groups[k / sides])
        points_[k * size_ + j] = moved(j, x[j], steps_[j] * widening, central)[k % sides];
    }
    values_.resize(groups.size() * sides * rows_);
    if (options_.evaluate_many) options_.evaluate_many(points_, values_);
    for (std::size_t k = 0; k < sides && !options_.evaluate_many; ++k)
      residuals_(In(points_).subspan(k * size_, size_), Out(values_).subspan(k * rows_, rows_));
    for (std::size_t g = 0; g < groups.size(); ++g) {
      const double* there = &values_[g * sides * rows_];
      const double* base = central ? there + rows_ : residuals.data();
      for (const std::size_t j : groups[g]) {
        const auto [first, second] = moved(j, x[j], steps_[j] * widening, central);
        for (std::size_t k = starts_[j]; k < starts_[j + 1]; ++k)
          jacobian.values[k] = (there[row_of(j, k)] - base[row_of(j, k)]) / (first - second);
      }
    }
  }

  // A step should change the residuals by the geometric mean of their rounding error and their
  // variation. Returns the groups in which a step was far from that.
  std::vector<Group> resize_steps(In x, In residuals, const Jacobian& jacobian) {
    std::vector<double> terms(rows_);
    std::ranges::transform(residuals, terms.begin(), [](double r) { return std::abs(r); });
    // An offset swells the largest term of a row, so the smallest shows how much the row varies.
    std::vector<double> least(rows_);
    jacobian.for_each([&](std::size_t i, std::size_t j, double slope) {
      const double term = std::abs(slope * x[j]);
      if (!(term > 0 && term < infinity)) return;
      terms[i] += term;
      least[i] = least[i] > 0 ? std::min(least[i], term) : term;
    });
    const auto resize = [&](std::size_t j) {
      double slope = 0;
      double size = 0;
      double variation = 0;
      for (std::size_t k = starts_[j]; k < starts_[j + 1]; ++k) {
        const std::size_t i = row_of(j, k);
        slope += jacobian.values[k] * jacobian.values[k];
        size += terms[i] * terms[i];
        variation += first_residuals_[i] * first_residuals_[i] + least[i] * least[i];
      }
      const double error =
          std::max(epsilon_ * std::sqrt(size),
                   deviation_ * std::sqrt(static_cast<double>(starts_[j + 1] - starts_[j])));
      const double wanted = std::sqrt(error * std::sqrt(std::clamp(variation, 1e-16 * size, size)));
      const double step = steps_[j];
      const double ideal = std::isnan(slope) ? 1e-3 * step
                           : slope > 0       ? wanted / std::sqrt(slope)
                                             : 1e4 * step;
      const double smallest = std::max(8 * epsilon_ * std::abs(x[j]), 1e-290);
      const double largest = std::max(smallest, (deviation_ > 0 ? 0.1 : 100 * std::sqrt(epsilon_)) *
                                                    std::max(std::abs(x[j]), typical(j)));
      steps_[j] = std::clamp(size > 0 ? ideal : step, smallest, largest);
      return steps_[j] > 100 * step || steps_[j] < step / 100;
    };
    std::vector<Group> again;
    for (const Group& group : groups_) {
      if (std::ranges::count_if(group, resize) > 0) again.push_back(group);
    }
    return again;
  }

  std::function<void(In, Out)> residuals_;
  std::size_t rows_;
  std::size_t size_;
  double epsilon_;
  double deviation_ = 0;
  std::vector<double> lower_;
  std::vector<double> upper_;
  DifferenceOptions options_;
  std::vector<double> steps_;
  /// Column j's entries run from starts_[j] to starts_[j + 1].
  std::vector<std::size_t> starts_;
  std::vector<Group> groups_;
  std::vector<double> first_residuals_;
  std::vector<double> points_;
  std::vector<double> values_;
};

}  // namespace

void add_differences(System& system, const Options& bounds, DifferenceOptions options) {
  Differences differences(system, bounds, std::move(options));
  system.calls_in_jacobian = differences.calls();
  system.jacobian = std::move(differences);
}

}  // namespace talweg::sparse
