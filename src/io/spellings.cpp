// Labels such as 1.1 and 1.10, which are one value in a column of numbers.
#include "io/spellings.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <utility>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "io/cell_value.hpp"
#include "io/row_source.hpp"

namespace talweg::io {
namespace {

// Whether reading the labels as numbers loses them all, or makes two into one.
bool loses_labels(std::span<const double> numbers, std::span<const double> labels) {
  std::unordered_map<double, double> label_of;
  for (std::size_t row = 0; row < std::min(numbers.size(), labels.size()); ++row) {
    if (std::isnan(numbers[row])) continue;
    if (label_of.try_emplace(numbers[row], labels[row]).first->second != labels[row]) return true;
  }
  return label_of.empty();
}

}  // namespace

// With the mutex held.
const Column& Spellings::read_again(std::size_t place, bool as_text) const {
  if (const auto found = columns_.find({place, as_text}); found != columns_.end())
    return found->second;
  const std::string choice = names[place].empty() ? std::to_string(place + 1) : names[place];
  ReadOptions changed = options;
  if (as_text) changed.text.push_back(choice);
  std::optional<Input> input = Input::again(replay);
  if (!input) {
    fail("{} {}, so nothing tells whether it has labels such as 1.1 and 1.10; give --text {}",
         replay.name, replay.bytes ? "is too long to keep" : "has changed since it was read",
         shell_word(choice));
  }
  Table table = open_rows(std::move(*input), changed)->collect();
  table.columns.resize(names.size());
  return columns_[{place, as_text}] = std::move(table.columns[place]);
}

const Column* Spellings::labels(const Data& data, std::size_t index, bool always) const {
  const ColumnView& column = data.columns[index];
  const std::size_t place =
      column.name.empty() ? index : std::ranges::find(names, column.name) - names.begin();
  if (!column.levels.empty() || column.values.size() != rows || place >= names.size())
    return nullptr;
  const std::scoped_lock lock(mutex_);
  const Column& text = read_again(place, true);
  if (text.levels.empty() || (!always && !loses_labels(column.values, text.values))) return nullptr;
  const auto same = [](double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); };
  if (!std::ranges::equal(column.values, read_again(place, false).values, same)) return nullptr;
  if (text.values.size() != rows) {
    fail("{} has other rows if column {} holds labels; give --text {}", replay.name, place + 1,
         place + 1);
  }
  return &text;
}

bool restore_labels(Data& data, std::size_t index, bool always) {
  const Column* text = data.spellings ? data.spellings->labels(data, index, always) : nullptr;
  if (text != nullptr) data.columns[index] = {text->name, text->values, {}, text->levels};
  return text != nullptr;
}

bool needs_its_spelling(std::string_view label) {
  if (meaning_of(label) == Meaning::word) return false;
  const std::optional<double> number = to_number(label);
  return !number || std::isnan(*number) || fmt::format("{}", *number) != label;
}

}  // namespace talweg::io
