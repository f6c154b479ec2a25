// Gathering the training rows from arrays, a table or a file.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fit/train/store.hpp"
#include "fit/train/survey.hpp"
#include "talweg/train.hpp"

namespace talweg::training {

struct Dataset {
  Store rows;
  std::optional<Store> held_out;
  /// Rows left out for a missing value.
  std::size_t skipped = 0;
  /// Its names and columns are filled in.
  TrainedModel model;
  /// The source and a colon, to open a message.
  std::string place;
  std::string response = "y";
  /// The texts that the response's numbers stand for, if it is text.
  std::vector<std::string> levels;
  /// Whether Ctrl-C ended the reading.
  bool cut_short = false;
};

/// Looks at a matrix, and refuses one that is malformed.
[[nodiscard]] Page page_of(const Features& x);
[[nodiscard]] Page page_of(const Features& x, std::span<const double> y,
                           std::span<const double> weights);

/// "x1" for 1.
[[nodiscard]] std::string feature_name(std::size_t number);

/// The rows stay where they are, if they can. Then they may yet prove unusable, and need `copy`.
[[nodiscard]] Dataset gather(const Page& rows, const TrainOptions& options, bool copy);
[[nodiscard]] Dataset gather(const Data& data, const TrainOptions& options);
[[nodiscard]] Dataset gather(const std::string& path, const TrainOptions& options,
                             const ReadOptions& reading);

}  // namespace talweg::training
