// Gathering the training rows from arrays, a table or a file.
#pragma once

#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "core/text.hpp"
#include "talweg/train.hpp"
#include "train/rows/survey.hpp"

namespace talweg::training {

struct Dataset {
  Store rows;
  std::optional<Store> held_out;
  /// Rows left out for a missing value.
  std::size_t skipped = 0;
  /// What the first of them lacked: a feature by its number from 0, or after them the response.
  std::optional<std::size_t> first_lack;
  /// Its names and columns are filled in.
  TrainedModel model;
  /// The source and a colon, to open a message.
  std::string place;
  std::string response = "y";
  /// The texts that the response's numbers stand for, if it is text.
  std::vector<std::string> levels;
  std::optional<Warning> encoding;
};

/// "3 rows had a missing or infinite value, the first in age".
[[nodiscard]] std::string why_skipped(const Dataset& data);

/// Whether a column of text holds only true and false, which as a feature are 1 and 0.
[[nodiscard]] bool holds_flags(const ColumnView& column);

/// Fills `picked` with rows of some columns, whose values `cell(row, column)` gives.
template <class Cell>
void pick_features(const Data& data, const Indices& columns, std::size_t rows, Cell cell,
                   Vector& picked) {
  picked.resize(rows * columns.size());
  double* next = picked.data();
  for (std::size_t row = 0; row < rows; ++row) {
    for (const std::size_t index : columns) *next++ = cell(row, index);
  }
  for (std::size_t j = 0; j < columns.size(); ++j) {
    const std::span<const std::string> flags = data.columns[columns[j]].levels;
    for (std::size_t at = j; !flags.empty() && at < picked.size(); at += columns.size()) {
      if (!std::isnan(picked[at]))
        picked[at] = equal_ignoring_case(flags[static_cast<std::size_t>(picked[at])], "true");
    }
  }
}

/// Looks at a matrix, and refuses one that is malformed.
[[nodiscard]] Page page_of(const Features& x);
[[nodiscard]] Page page_of(const Features& x, In y, In weights);

/// The rows stay where they are, if they can. Then they may yet prove unusable, and need `copy`.
[[nodiscard]] Dataset gather(const Page& rows, const TrainOptions& options, bool copy);
[[nodiscard]] Dataset gather(const Data& data, const TrainOptions& options);
[[nodiscard]] Dataset gather(const std::string& path, const TrainOptions& options,
                             const ReadOptions& reading);

}  // namespace talweg::training
