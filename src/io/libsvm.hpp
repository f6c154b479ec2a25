// The sparse text of LIBSVM and SVMlight: on each line a label, and then index:value pairs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "io/input.hpp"

namespace talweg::io {

inline constexpr std::int32_t highest_libsvm_index = 1 << 24;

/// Rows in CSR form, with the file's own indices, rising along each row.
struct SparseRows {
  std::vector<double> labels;
  std::vector<std::int64_t> starts;
  std::vector<std::int32_t> indices;
  std::vector<double> values;
};

/// Looks at the first lines without consuming them.
[[nodiscard]] bool is_libsvm(Input& input);

class LibsvmReader {
 public:
  explicit LibsvmReader(Input input) : input_(std::move(input)) {}

  /// Replaces `rows` with the next ones, of about `entries` in all. Returns false at the end.
  bool next(SparseRows& rows, std::size_t entries);

  /// About how many rows there are in all, or 0 if nothing tells.
  [[nodiscard]] std::size_t expected_rows() const;
  /// Among the rows so far; -1 if they have no entries.
  [[nodiscard]] std::int32_t highest_index() const { return highest_index_; }
  [[nodiscard]] bool has_index_zero() const { return has_index_zero_; }

 private:
  void read_line(std::string_view line, SparseRows& rows);
  void sort_row(SparseRows& rows) const;
  [[noreturn]] void refuse(std::string_view rest, std::string_view complaint) const;

  Input input_;
  std::size_t line_number_ = 0;
  std::int32_t highest_index_ = -1;
  bool has_index_zero_ = false;
};

}  // namespace talweg::io
