// What all the fits of a batch have in common, set up and checked once.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "eval/block_solver.hpp"
#include "problem/curve/quantities.hpp"
#include "talweg/batch.hpp"

namespace talweg::batch {

/// The arrays of some consecutive fits, numbered as the prepared model numbers them.
struct Part {
  std::size_t points = 0;
  /// The predictors, the response, and then sigma or the weights if there are any.
  std::vector<Numbers> columns;
  Numbers mask;
  /// For each slot, a value for each fit; or nothing, if the fits share the plan's.
  std::vector<std::optional<Numbers>> own;
  /// Holds those that were brought from a card.
  std::vector<std::vector<double>> fetched;
};

struct Plan {
  /// Refuses what is wrong for all the fits. `first` is their first part.
  Plan(Model fitted, const BatchData& first, FitOptions given, Device device = Device::cpu);

  [[nodiscard]] Part part_of(const BatchData& data) const;
  /// Writes the slots that a fit is given.
  void write_starts(const Part& part, std::size_t fit, std::span<double> values) const;
  /// The options of a single fit whose slots have these values. NaN is no start, or no scale.
  [[nodiscard]] FitOptions options_at(std::span<const double> values) const;
  /// The numbers themselves or, if they lie on a card, a copy in `room`. Only the response, sigma,
  /// the weights and the starts may.
  [[nodiscard]] Numbers on_host(const Numbers& numbers, std::vector<double>& room) const;

  Model model;
  FitOptions options;
  /// The ordinal of the GPU, if the fits run on one.
  std::optional<int> card;
  /// Whether the curves lie on it, and the host does not need every fit's values. It does for tied
  /// and derived quantities, and to choose between twins.
  bool can_stay_on_card = false;
  std::shared_ptr<const PreparedModel> prepared;
  /// Those of a Part's columns, and which of them holds the curves.
  std::vector<std::string> names;
  std::size_t curves = 0;
  /// NaN for a free parameter with no shared start.
  std::vector<double> slots;

  /// The points that any fit may use, if that is not all of them.
  std::vector<std::size_t> chosen_points;
  /// Whether the range or the condition chooses other points in each fit.
  bool chooses_per_fit = false;
  /// Where the response is a formula, the program that computes it.
  std::optional<Program> response;
  /// Set if any quantity is tied or derived.
  std::optional<Quantities> quantities;

  /// Whether the loss is robust, and each fit has to find its scale.
  bool lacks_scale = false;
  /// Whether starts are missing, and are to come from examples.
  bool follows_examples = false;
  /// Whether a parameter that is not linear is given a start, which a fit then gives up only for a
  /// minimum with no misfit.
  bool has_start = false;
  /// Whether a fit with a misfit may have a better minimum that the options allow looking for.
  bool retries = false;
  /// Why a BlockSolver cannot take the task; empty if it can.
  std::string obstacle;
  BlockTask task;
};

[[nodiscard]] inline bool is_constrained(const FitOptions& options) {
  return !options.subject_to.empty() || !options.penalty.empty();
}

/// Refuses arrays of the wrong lengths.
[[nodiscard]] std::size_t count_fits(const BatchData& data);

}  // namespace talweg::batch
