// The model of a saved fit, rebuilt far enough to predict with.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "problem/curve/prepared.hpp"

namespace talweg {

struct SavedPredictor {
  /// In the formula, and in the data.
  std::string name;
  std::string column;
  std::vector<std::string> levels;
};

struct SavedModel {
  std::string formula;
  Loss loss = Loss::squares;
  std::vector<std::string> parameters;
  std::vector<SavedPredictor> predictors;
  std::vector<Measured> measured;
  std::optional<SeriesGrid> grid;
  /// Labels of columns; empty where there was none.
  std::string response;
  std::string sigma;
  std::string weights;
  std::vector<std::string> unused;
};

/// Every parameter is free in it, since a saved result has the values and errors of tied ones too.
/// It has no programs, so it cannot be fitted.
[[nodiscard]] std::shared_ptr<const PreparedModel> restore(const SavedModel& saved);

}  // namespace talweg
