// Levenberg-Marquardt on a sum of lines. The cost and the gradient take in whole lines, but JᵀJ
// only their cores. That leaves the minimum where it is, and keeps the time of a step nearly
// proportional to the rows.
#include "peaks/refine.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "eval/evaluator.hpp"
#include "linalg/skyline.hpp"
#include "peaks/tails.hpp"
#include "solve/squares/descent.hpp"

namespace talweg::peak_search {
namespace {

using linalg::Skyline;

constexpr int held_slot = -1;

// A panel is about as long as the distance between lines.
std::vector<Panel> panels_of(const Window& window, std::size_t lines) {
  constexpr std::size_t shortest = 128;
  const std::size_t length =
      shortest * std::clamp<std::size_t>(window.rows.size() / (100 * lines + 1), 1, 8);
  std::vector<Panel> panels;
  panels.reserve(window.rows.size() / length + 1);
  for (std::size_t first = window.rows.first; first < window.rows.end; first += length) {
    const RowRange rows = {first, std::min(first + length, window.rows.end)};
    const std::span<const double> x = rows.of(window.spectrum.x);
    panels.push_back({rows, std::midpoint(x.front(), x.back()), (x.back() - x.front()) / 2});
  }
  return panels;
}

class SumOfLines final : public squares::CostFunction {
 public:
  SumOfLines(const Window& window, std::vector<Line> lines, std::span<const double> coefficients)
      : window_(window),
        programs_(window.family.compiled()),
        evaluator_(programs_.linearize),
        lines_(std::move(lines)),
        panels_(panels_of(window, lines_.size())),
        near_(lines_.size()) {
    number_lines();
    for (std::size_t k = 0; k < window.basis.size(); ++k)
      add_parameter(k < coefficients.size() ? coefficients[k] : 0, window.basis[k].limits);
    linear_.resize(size());
    std::fill(linear_.begin() + first_coefficient(), linear_.end(), 1);
    panel_lines_.reserve(lines_.size());
    columns_.reserve(lines_.size() * programs_.slots.size() + window.basis.size() + 1);
    if (window.family.has_tails() && panels_.size() > 2 && !lines_.empty())
      tails_.emplace(window.family, window.spectrum, panels_);
  }

  [[nodiscard]] int size() const { return static_cast<int>(start_.size()); }
  [[nodiscard]] int first_coefficient() const { return size() - std::ssize(window_.basis); }
  [[nodiscard]] const std::vector<double>& start() const { return start_; }
  [[nodiscard]] bool starts_on_bound(int i) const {
    return start_[i] == lower_[i] || start_[i] == upper_[i];
  }
  [[nodiscard]] squares::Problem problem() {
    return {*this, window_.rows.size(), lower_, upper_, linear_};
  }
  [[nodiscard]] std::unique_ptr<squares::LinearModel> make_model(std::size_t /*size*/) override;

  const std::vector<Line>& lines_at(std::span<const double> point) {
    for (std::size_t k = 0; k < lines_.size(); ++k) {
      for (const Slot slot : programs_.slots) {
        if (places_[k][slot] != held_slot) lines_[k][slot] = point[places_[k][slot]];
      }
    }
    return lines_;
  }

  /// Writes the linear model and the fit less the target, and returns the cost. With
  /// `cores_only` the gradient leaves out the tails, as JᵀJ does.
  double evaluate(std::span<const double> point, Skyline& gram, std::span<double> misfit,
                  bool cores_only = false) {
    lines_at(point);
    lay_out(gram);
    std::ranges::transform(window_.target, misfit.begin(), std::negate());
    if (tails_) tails_->sum(lines_, near_);
    for (std::size_t panel = 0; panel < panels_.size(); ++panel) {
      const RowRange rows = panels_[panel].rows;
      const std::span<double> part = misfit.subspan(rows.first - window_.rows.first, rows.size());
      if (tails_) tails_->add_to(panel, part);
      fold(panel, point, part, gram);
      if (tails_) tails_->take(panel, part);
    }
    for (std::size_t k = 0; tails_ && !cores_only && k < lines_.size(); ++k) {
      const Line slopes = tails_->gradient(lines_[k], near_[k]);
      for (const Slot slot : programs_.slots) {
        if (places_[k][slot] != held_slot) gram.at(places_[k][slot], size()) += slopes[slot];
      }
    }
    double check = 0;
    for (int i = 0; i < size(); ++i) check += gram.diagonal(i);
    return std::isfinite(check) ? gram.diagonal(size()) : unknown;
  }

 private:
  int add_parameter(double value, Interval limits) {
    start_.push_back(std::clamp(value, limits.lower, limits.upper));
    lower_.push_back(limits.lower);
    upper_.push_back(limits.upper);
    return size() - 1;
  }

  // Numbering the lines by where their cores end gives the lowest skyline.
  void number_lines() {
    const Family& family = window_.family;
    start_.reserve(lines_.size() * programs_.slots.size() + window_.basis.size());
    lower_.reserve(start_.capacity());
    upper_.reserve(start_.capacity());
    std::vector<std::pair<double, std::size_t>> order(lines_.size());
    for (std::size_t k = 0; k < order.size(); ++k) order[k] = {family.core(lines_[k]).upper, k};
    std::ranges::sort(order);
    const auto add = [&](std::size_t k, Slot slot) {
      return add_parameter(lines_[k][slot],
                           family.limits(lines_[k], slot, window_.spectrum, window_.rows));
    };
    places_.resize(lines_.size());
    for (const auto& [end, k] : order) {
      for (const Slot slot : programs_.slots)
        places_[k][slot] = family.shared[slot] ? held_slot : add(k, slot);
    }
    for (const Slot slot : programs_.slots) {
      if (!family.shared[slot] || window_.holds_shared || lines_.empty()) continue;
      const int place = add(0, slot);
      for (auto& places : places_) places[slot] = place;
    }
  }

  // Lists the lines that are near a panel, and the parameter of each of its columns.
  void choose_columns(std::size_t panel) {
    panel_lines_.clear();
    columns_.clear();
    for (std::size_t k = 0; k < lines_.size(); ++k) {
      if (panel < near_[k].first || panel >= near_[k].end) continue;
      panel_lines_.push_back(k);
      for (const Slot slot : programs_.slots) {
        if (places_[k][slot] != held_slot) columns_.push_back(places_[k][slot]);
      }
    }
    const RowRange rows = panels_[panel].rows;
    for (int k = 0; k < std::ssize(window_.basis); ++k) {
      if (window_.basis[k].rows.within(rows).size() > 0)
        columns_.push_back(first_coefficient() + k);
    }
    columns_.push_back(size());
  }

  void lay_out(Skyline& gram) {
    const bool all_near = window_.family.has_tails() && !tails_;
    for (std::size_t k = 0; k < lines_.size(); ++k) {
      near_[k] = all_near ? PanelRange{0, panels_.size()}
                          : panels_near(window_.family, lines_[k], panels_);
    }
    tops_.resize(size() + 1);
    std::iota(tops_.begin(), tops_.end(), 0);
    tops_.back() = 0;
    std::size_t most_columns = 0;
    for (std::size_t panel = 0; panel < panels_.size(); ++panel) {
      choose_columns(panel);
      const int top = std::ranges::min(columns_);
      for (const int place : columns_) tops_[place] = std::min(tops_[place], top);
      most_columns = std::max(most_columns, columns_.size());
    }
    gram.clear(tops_);
    if (triangle_size(most_columns) <= triangle_.size()) return;
    triangle_.resize(triangle_size(most_columns));
    memory_ = AlignedDoubles((most_columns * slot_vectors + triangle_.size()) * lanes_);
  }

  [[nodiscard]] double* column(std::size_t index) const {
    return memory_.data() + index * slot_vectors * lanes_;
  }

  // These two add to the misfit of a block of rows, and write columns from `next` on.
  void add_near_lines(RowRange block, double* misfit, std::size_t& next) {
    const std::array<const double*, 3> inputs = {&window_.spectrum.x[block.first],
                                                 &window_.spectrum.precision[block.first], misfit};
    std::array<double*, slot_count> outputs = {misfit};
    // The misfit's column is written last, so until then it takes what is not wanted.
    double* const unwanted = column(columns_.size() - 1);
    evaluator_.bind(inputs, block.size());
    for (const std::size_t k : panel_lines_) {
      for (std::size_t j = 0; j < programs_.slots.size(); ++j)
        outputs[j + 1] = places_[k][programs_.slots[j]] == held_slot ? unwanted : column(next++);
      evaluator_.run(lines_[k], {.columns = outputs});
    }
  }

  void add_baseline(RowRange block, std::span<const double> point, double* misfit,
                    std::size_t& next) {
    for (; next + 1 < columns_.size(); ++next) {
      const BasisCurve& curve = window_.basis[columns_[next] - first_coefficient()];
      const RowRange rows = curve.rows.within(block);
      if (rows.size() < block.size()) std::fill_n(column(next), block.size(), 0.0);
      if (rows.size() == 0) continue;
      const double* values = &curve.values[rows.first - curve.rows.first];
      std::copy_n(values, rows.size(), column(next) + (rows.first - block.first));
      add_multiple({values, rows.size()}, point[columns_[next]],
                   misfit + (rows.first - block.first));
    }
  }

  void fold(std::size_t panel, std::span<const double> point, std::span<double> misfit,
            Skyline& gram) {
    choose_columns(panel);
    const RowRange rows = panels_[panel].rows;
    const std::size_t count = columns_.size();
    Folder folder(Fold::gram, count, column(count));
    for (std::size_t first = rows.first; first < rows.end; first += block_vectors * lanes_) {
      const RowRange block = {first, std::min(first + block_vectors * lanes_, rows.end)};
      double* const part = &misfit[first - rows.first];
      std::size_t next = 0;
      add_near_lines(block, part, next);
      add_baseline(block, point, part, next);
      std::copy_n(part, block.size(), column(next));
      folder.add(column(0), block.size());
    }
    folder.finish(triangle_.data());
    const double* entry = triangle_.data();
    for (std::size_t j = 0; j < count; ++j) {
      for (std::size_t i = 0; i <= j; ++i) {
        const auto [low, high] = std::minmax(columns_[i], columns_[j]);
        gram.at(low, high) += (low == high && i != j ? 2 : 1) * *entry++;
      }
    }
  }

  const Window& window_;
  const LinePrograms& programs_;
  const std::size_t lanes_ = interpreter().lanes;
  Evaluator evaluator_;
  std::vector<Line> lines_;
  std::vector<Panel> panels_;
  std::optional<Tails> tails_;
  /// Where each slot of each line lies in the point.
  std::vector<std::array<int, slot_count>> places_;
  std::vector<double> start_;
  std::vector<double> lower_;
  std::vector<double> upper_;
  std::vector<char> linear_;
  /// For each line.
  std::vector<PanelRange> near_;
  std::vector<int> tops_;
  /// Of the panel in hand. The misfit's column is the last.
  std::vector<std::size_t> panel_lines_;
  std::vector<int> columns_;
  /// A block of its columns, and then their accumulators.
  AlignedDoubles memory_;
  std::vector<double> triangle_;
};

// The banded linear model, with the misfit that it was made from.
class LinesModel final : public squares::LinearModel {
 public:
  LinesModel(SumOfLines& sum, std::size_t rows)
      : LinearModel(sum.size()), misfit(rows), sum_(sum) {}

  double evaluate(std::span<const double> point, Fold /*kind*/) override {
    const double cost = sum_.evaluate(point, gram_, misfit);
    for (int i = 0; i < size(); ++i) {
      gradients()[i] = gram_.gradient(i);
      diagonals()[i] = gram_.diagonal(i);
    }
    return cost;
  }
  double solve(std::span<const double> penalty, std::span<double> step) override {
    return gram_.solve(penalty, step);
  }
  double decrease(std::span<const double> step) override { return gram_.decrease(step); }

  std::vector<double> misfit;

 private:
  SumOfLines& sum_;
  Skyline gram_;
};

std::unique_ptr<squares::LinearModel> SumOfLines::make_model(std::size_t /*size*/) {
  return std::make_unique<LinesModel>(*this, window_.rows.size());
}

class WithinEffort final : public squares::StopRule {
 public:
  explicit WithinEffort(Effort effort) : effort_(effort) { max_trials = effort.evaluations; }

  // A step that is damped more than this, or cut short by a bound, says little of what is left to
  // gain.
  bool is_met(const squares::Iterate& at, const squares::Trial& trial) override {
    constexpr double light_damping = 1e-2;
    const double worth = effort_.worth * at.cost / static_cast<double>(at.problem.rows);
    const double gain = trial.next_decrease;
    return std::abs(gain) < worth * std::min(1.0, light_damping / trial.damping) ||
           (gain > 0 && trial.damping < light_damping && at.cost - 2 * gain > effort_.goal);
  }

 private:
  Effort effort_;
};

}  // namespace

LineFit refine(const Window& window, std::vector<Line> lines, std::span<const double> coefficients,
               Effort effort) {
  SumOfLines sum(window, std::move(lines), coefficients);
  const squares::Problem problem = sum.problem();
  const squares::Settings settings = {
      .tolerance = 0,
      .project_start = coefficients.empty() && !window.basis.empty(),
      .undamped_linear = true};
  WithinEffort rule(effort);
  squares::Iterate at(problem, sum.start());
  squares::Descent(at, settings, &rule).run();
  std::vector<double> misfit = std::move(static_cast<LinesModel&>(*at.model).misfit);
  std::ranges::transform(misfit, misfit.begin(), std::negate());
  return {sum.lines_at(at.point),
          {at.point.begin() + sum.first_coefficient(), at.point.end()},
          std::move(misfit),
          at.cost};
}

BaselineCost baseline_cost(const Window& window, std::vector<Line> lines) {
  // Shares of the diagonal. The first keeps lines that nearly cancel within their linear model, and
  // the second gives a pivot to a curve that the lines can replace.
  constexpr double line_damping = 1e-4;
  constexpr double curve_damping = 1e-12;
  SumOfLines sum(window, std::move(lines), {});
  Skyline gram;
  std::vector<double> misfit(window.rows.size());
  sum.evaluate(sum.start(), gram, misfit, true);
  const int first = sum.first_coefficient();
  std::vector<double> penalty(sum.size());
  std::vector<double> step(sum.size());
  for (int i = 0; i < first; ++i)
    penalty[i] = sum.starts_on_bound(i) ? -1 : line_damping * gram.diagonal(i);
  for (int i = first; i < sum.size(); ++i) penalty[i] = curve_damping * gram.diagonal(i);
  gram.solve(penalty, step);
  const std::size_t count = window.basis.size();
  BaselineCost cost = {linalg::Matrix(count, count), std::vector<double>(count)};
  for (int j = first; j < sum.size(); ++j) {
    for (int i = first; i <= j; ++i) cost.root(i - first, j - first) = gram.root(i, j);
  }
  cost.root.times(std::span(step).last(count), cost.target);
  return cost;
}

}  // namespace talweg::peak_search
