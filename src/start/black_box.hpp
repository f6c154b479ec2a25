// Learning what a graph would show about a model that is a callback, by calling it at blind draws.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "start/proposer.hpp"
#include "start/terms.hpp"

namespace talweg::start {

/// The same model, but with NaN for its values where a wild draw makes it throw a std::logic_error
/// or a std::runtime_error.
[[nodiscard]] std::shared_ptr<PreparedModel> guarded_callback(const PreparedModel& model);

class BlackBox {
 public:
  /// It tries each question at this many points. The sample must outlive it.
  BlackBox(const FitProblem& sample, std::size_t points);

  /// Whether the callback gives these rows the same values when it is given no others.
  [[nodiscard]] bool is_row_by_row(const Indices& rows) const;
  /// As `linear_parameters` does for a graph.
  [[nodiscard]] std::vector<char> linear_parameters();
  /// Whether the effect of a linear parameter depends on another parameter.
  [[nodiscard]] bool interact(std::size_t linear, std::size_t other);
  /// Whether a small change in a parameter never has any effect.
  [[nodiscard]] bool has_no_slope(std::size_t i) const;

 private:
  using Point = std::vector<double>;

  Point redrawn(Point point, const Indices& which);
  [[nodiscard]] std::vector<double> call(const Point& point) const;
  [[nodiscard]] double second_difference(const std::array<Point, 4>& corners) const;

  const FitProblem& sample_;
  Random random_ = Random(0);
  std::unique_ptr<Proposer> proposer_;
  Features features_;
  /// Where the model is finite.
  std::vector<Point> points_;
};

}  // namespace talweg::start
