// The sparse text of LIBSVM and SVMlight: on each line a label, and then index:value pairs.
#include "io/libsvm.hpp"

#include <fast_float/fast_float.h>

#include <algorithm>
#include <charconv>
#include <optional>
#include <utility>

#include "core/fail.hpp"
#include "io/cell_value.hpp"
#include "io/lines.hpp"

namespace talweg::io {
namespace {

// Moves to the next word, and returns whether there is one before any comment.
bool find_word(std::string_view& rest) {
  while (!rest.empty() && is_blank(rest.front())) rest.remove_prefix(1);
  return !rest.empty() && rest.front() != '#';
}

std::string_view first_word(std::string_view rest) {
  return rest.substr(0, rest.find_first_of(" \t"));
}

// Each of these moves past what it has read, and otherwise leaves `rest` as it was.
std::optional<double> take_number(std::string_view& rest) {
  const char* end = rest.data() + rest.size();
  const bool plus = rest.starts_with('+') && !rest.starts_with("+-");
  double value = 0;
  const auto [stop, error] = fast_float::from_chars(rest.data() + (plus ? 1 : 0), end, value);
  if (error == std::errc::invalid_argument || (stop != end && !is_blank(*stop) && *stop != '#'))
    return {};
  rest.remove_prefix(stop - rest.data());
  return value;
}

std::optional<std::pair<std::uint64_t, double>> take_pair(std::string_view& rest) {
  const char* end = rest.data() + rest.size();
  std::uint64_t index = 0;
  const auto [stop, error] = std::from_chars(end - rest.size(), end, index);
  if (error != std::errc() || stop == end || *stop != ':') return {};
  std::string_view after(stop + 1, end);
  const std::optional<double> value = take_number(after);
  if (!value) return {};
  rest = after;
  return std::pair(index, *value);
}

}  // namespace

bool is_libsvm(Input& input) {
  constexpr int most_lines = 1000;
  if (input.peek(1).starts_with('\x93')) return false;  // NumPy's mark.
  std::size_t offset = 0;
  for (int count = 0; count < most_lines; ++count) {
    const std::optional<Line> line = line_at(input, offset, false);
    if (!line) break;
    offset = line->end;
    std::string_view rest = line->text;
    if (!find_word(rest)) continue;
    if (!take_number(rest)) return false;
    if (find_word(rest)) return rest.starts_with("qid:") || take_pair(rest);
  }
  return false;
}

bool LibsvmReader::next(SparseRows& rows, std::size_t entries) {
  rows.labels.clear();
  rows.indices.clear();
  rows.values.clear();
  rows.starts.assign(1, 0);
  while (rows.values.size() + rows.labels.size() < entries) {
    const std::optional<Line> line = line_at(input_, 0, false);
    if (!line) break;
    ++line_number_;
    read_line(line->text, rows);
    input_.consume(line->end);
  }
  return !rows.labels.empty();
}

void LibsvmReader::read_line(std::string_view line, SparseRows& rows) {
  if (!find_word(line)) return;
  const std::optional<double> label = take_number(line);
  if (!label) refuse(line, "is not a number, as a label must be");
  // A query number groups rows for ranking, and means nothing here.
  if (find_word(line) && line.starts_with("qid:")) line.remove_prefix(first_word(line).size());
  std::int32_t previous = -1;
  bool rising = true;
  while (find_word(line)) {
    const std::string_view word = line;
    const auto pair = take_pair(line);
    if (!pair) refuse(word, "is not of the form index:value");
    if (pair->first > highest_libsvm_index)
      refuse(word, fmt::format("has an index above the limit of {}", highest_libsvm_index));
    const auto index = static_cast<std::int32_t>(pair->first);
    rising = rising && index > std::exchange(previous, index);
    highest_index_ = std::max(highest_index_, index);
    has_index_zero_ = has_index_zero_ || index == 0;
    rows.indices.push_back(index);
    rows.values.push_back(pair->second);
  }
  if (!rising) sort_row(rows);
  rows.labels.push_back(*label);
  rows.starts.push_back(static_cast<std::int64_t>(rows.values.size()));
}

void LibsvmReader::sort_row(SparseRows& rows) const {
  const auto first = static_cast<std::size_t>(rows.starts.back());
  std::vector<std::pair<std::int32_t, double>> entries;
  for (std::size_t k = first; k < rows.values.size(); ++k)
    entries.emplace_back(rows.indices[k], rows.values[k]);
  std::ranges::sort(entries, {}, [](const auto& entry) { return entry.first; });
  for (std::size_t k = 0; k < entries.size(); ++k) {
    if (k > 0 && entries[k].first == entries[k - 1].first) {
      fail("{}, line {}: index {} is given twice", input_.name(), line_number_, entries[k].first);
    }
    std::tie(rows.indices[first + k], rows.values[first + k]) = entries[k];
  }
}

void LibsvmReader::refuse(std::string_view rest, std::string_view complaint) const {
  fail("{}, line {}: {} {}", input_.name(), line_number_, excerpt(first_word(rest)), complaint);
}

std::size_t LibsvmReader::expected_rows() const {
  if (!input_.size() || input_.position() == 0) return 0;
  const double share_read =
      static_cast<double>(input_.position()) / static_cast<double>(*input_.size());
  return static_cast<std::size_t>(static_cast<double>(line_number_) / share_read);
}

}  // namespace talweg::io
