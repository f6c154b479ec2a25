// Labels such as 1.1 and 1.10, which are one value in a column of numbers.
#pragma once

#include <cstddef>
#include <map>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "io/input.hpp"
#include "talweg/read.hpp"

namespace talweg::io {

/// How a file spelled its numbers. That matters only once a column serves as labels, so it is found
/// by reading the file again, and costs other columns nothing.
class Spellings {
 public:
  Spellings(Replay source, ReadOptions reading, std::vector<std::string> columns, std::size_t count)
      : replay(std::move(source)),
        options(std::move(reading)),
        names(std::move(columns)),
        rows(count) {}

  /// As for `restore_labels`. The column lasts as long as this does; null if the numbers serve.
  [[nodiscard]] const Column* labels(const Data& data, std::size_t index, bool always) const;

  const Replay replay;
  const ReadOptions options;
  /// The table's, as it was read.
  const std::vector<std::string> names;
  const std::size_t rows;

 private:
  const Column& read_again(std::size_t place, bool as_text) const;

  mutable std::mutex mutex_;
  mutable std::map<std::pair<std::size_t, bool>, Column> columns_;
};

/// Turns a column of numbers into the file's text, `always` or if the numbers make two labels into
/// one, and returns whether it did. A column that has changed since it was read stays as it is.
bool restore_labels(Data& data, std::size_t index, bool always = false);

/// Whether a label, such as 1.10 or Na, is lost where its column is read as numbers.
[[nodiscard]] bool needs_its_spelling(std::string_view label);

}  // namespace talweg::io
