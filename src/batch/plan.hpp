// What all the fits of a batch have in common, set up and checked once.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "eval/block_solver.hpp"
#include "problem/curve/quantities.hpp"
#include "talweg/batch.hpp"

namespace talweg::batch {

struct Plan {
  Model model;
  /// Those of a single fit, but for the numbers that each fit has of its own. Starts are by name.
  FitOptions options;
  std::shared_ptr<const PreparedModel> prepared;
  /// For each of `columns_of`: its name, and whether each fit has its own.
  std::vector<std::string> names;
  std::vector<char> varies;
  /// NaN for a free parameter with no shared start.
  std::vector<double> slots;
  /// For each of the data's `starts`, then each of its `fix`.
  std::vector<std::size_t> own_slots;

  /// The points that any fit may use, if that is not all of them.
  std::vector<std::size_t> chosen_points;
  /// Whether the range or the condition chooses other points in each fit.
  bool chooses_per_fit = false;
  /// Where the response is a formula, the program that computes it.
  std::optional<Program> response;
  /// Set if any quantity is tied or derived.
  std::optional<Quantities> quantities;

  /// Whether a parameter has no start and is not simply solved for.
  bool searches = false;
  /// Why SIMD lanes and the GPU cannot take the task; empty if they can.
  std::string obstacle;
  BlockTask task;

  /// Whether a fit goes by Levenberg-Marquardt, to the default rule for stopping.
  [[nodiscard]] bool is_default_descent() const;
};

/// Refuses arrays of the wrong lengths.
[[nodiscard]] std::size_t count_fits(const BatchData& data);

/// The predictors, the response, and then sigma or the weights if there are any.
[[nodiscard]] std::vector<Numbers> columns_of(const BatchData& data);

[[nodiscard]] Plan make_plan(const Model& model, const BatchData& data, const FitOptions& options);

/// One fit's columns as doubles, with its masked points made missing.
class Curve {
 public:
  Curve(const Plan& plan, const BatchData& data, std::size_t fit);
  Curve(const Curve&) = delete;
  Curve& operator=(const Curve&) = delete;

  [[nodiscard]] const Data& data() const { return data_; }
  /// The plan's options, with this fit's own starts and fixed values.
  [[nodiscard]] FitOptions options() const;

 private:
  const Plan& plan_;
  const BatchData& batch_;
  std::size_t fit_;
  std::vector<std::vector<double>> storage_;
  Data data_;
};

/// The part of an array that belongs to one fit, which is all of it if the fits share it.
[[nodiscard]] inline Numbers points_of(const Numbers& numbers, std::size_t points,
                                       std::size_t fit) {
  return numbers.size > points ? numbers.part(fit * points, points) : numbers;
}

/// The numbers as doubles: their own memory if that is what they are, and else `room`.
[[nodiscard]] const double* as_doubles(const Numbers& numbers, std::vector<double>& room);

}  // namespace talweg::batch
