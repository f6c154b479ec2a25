// Reading the names and units of columns from the lines above the rows.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/text.hpp"
#include "io/layout.hpp"
#include "io/units.hpp"

namespace talweg::io {
namespace {

using Labels = std::vector<std::string>;

bool is_bracketed(std::string_view text) {
  return (text.starts_with('(') && text.ends_with(')')) ||
         (text.starts_with('[') && text.ends_with(']'));
}

std::string without_brackets(std::string_view text) {
  return std::string(is_bracketed(text) ? trim(text.substr(1, text.size() - 2)) : text);
}

bool listed_in(std::string_view list, std::string_view word) {
  return list.find(fmt::format(" {} ", word)) != std::string_view::npos;
}

bool is_unit_symbol(std::string_view word) {
  constexpr std::string_view symbols =
      " m g s A K mol cd Hz N Pa J W C V F S T H Wb \u03A9 \u2126 Ohm ohm lm lx Bq Gy Sv L l M eV "
      "bar Torr rad sr Da cal Oe G emu ";
  constexpr std::string_view words =
      " % \u00B0 \u00B0c \u00B0f \u00C5 \u212B a.u. au arb arb. unit units min h hr d sec day days "
      "hours minutes seconds deg degc degree degrees count counts cts cps ppm ppb db dbm rpm psi "
      "atm mmhg od abs mau rfu volt volts amps kelvin celsius pixel pixels px in ft lb lbf "
      "$ € £ ¥ usd eur gbp ";
  if (listed_in(symbols, word) || listed_in(words, lower_case(word)) || listed_in(words, word)) {
    return true;
  }
  for (std::size_t length = 1; length <= 2 && length < word.size(); ++length) {
    if (power_of_prefix(word.substr(0, length)) && listed_in(symbols, word.substr(length))) {
      return true;
    }
  }
  return false;
}

// "mV", "kg/m^3", "cm-1", or anything in brackets.
bool is_unit(std::string_view text) {
  if (is_bracketed(text)) return true;
  constexpr std::string_view joints = " /*^-0123456789()";
  bool any = false;
  for (std::size_t at = text.find_first_not_of(joints); at != std::string_view::npos;) {
    const std::size_t end = text.find_first_of(joints, at);
    if (!is_unit_symbol(text.substr(at, end - at))) return false;
    any = true;
    at = text.find_first_not_of(joints, end);
  }
  return any;
}

// "Time (s)", "Time [s]", "Time(s)" and "Time / s" have units, but "log(x)" and "x[0]" do not.
Column split_unit(const std::string& label) {
  const std::size_t slash = label.find(" / ");
  std::size_t start = slash;
  if (label.ends_with(')') || label.ends_with(']')) {
    start = std::min(slash, label.find(label.ends_with(')') ? '(' : '['));
  }
  if (start == std::string::npos || start == 0) return {.name = label};
  const std::string unit = without_brackets(label.substr(start == slash ? start + 3 : start));
  const bool set_apart = start != slash && (label[start - 1] == ' ' || label[start] == '[');
  if (unit.empty() || to_number(unit) || (!set_apart && !is_unit(unit))) return {.name = label};
  return {.name = std::string(trim(label.substr(0, start))), .unit = unit};
}

bool repeats_a_label(Labels labels) {
  std::erase(labels, "");
  return std::set<std::string>(labels.begin(), labels.end()).size() < labels.size();
}

bool are_units(const Labels& labels) {
  // Names do not repeat, so "CCD cts" twice is a unit. Nor is a dash a name.
  const auto repeated = std::ranges::adjacent_find(labels);
  if (repeated != labels.end() && is_unit(repeated->substr(repeated->rfind(' ') + 1))) return true;
  const auto has_own_unit = [](const std::string& label) {
    const Column parts = split_unit(label);
    return is_unit(parts.unit) && !is_unit(parts.name);
  };
  if (std::ranges::any_of(labels, has_own_unit)) return false;
  const auto is_dash = [](std::string_view label) {
    return listed_in(" - -- --- \u2013 \u2014 ", label);
  };
  const auto units = std::ranges::count_if(labels, is_unit);
  const auto others = std::ranges::count_if(labels, [](const std::string& label) {
    return !is_missing(label) && label != "1" && !is_unit(label);
  });
  return (std::ranges::any_of(labels, is_dash) || (units > 0 && units >= others)) &&
         std::ranges::none_of(
             labels, [](const auto& label) { return label != "1" && is_value(meaning_of(label)); });
}

// Between spaces, "Time (s)" and "Voltage / mV" are each one label.
Labels join_units_to_names(const Labels& words) {
  constexpr std::size_t longest_label = 200;
  Labels labels;
  for (const std::string& word : words) {
    const bool open = !labels.empty() && labels.back().size() < longest_label;
    const std::string_view last = open ? labels.back() : std::string_view();
    const std::size_t opened = last.find_last_of("([");
    const bool inside = opened != last.npos && last.find_first_of(")]", opened) == last.npos;
    const bool follows_name = !last.empty() && opened != 0 &&
                              (word.starts_with('(') || word.starts_with('[') || word == "/");
    if (inside || follows_name || last.ends_with(" /")) {
      labels.back() += " " + word;
    } else {
      labels.push_back(word);
    }
  }
  return labels;
}

Labels labels_between(std::string_view line, char separator) {
  std::vector<Cell> cells = cells_of(line, separator);
  cells.resize(filled_width(cells));
  Labels labels;
  for (const Cell& cell : cells) {
    std::string& label = labels.emplace_back(trim(text_of(cell)));
    if (label.size() > 2 && label.starts_with('\'') && label.ends_with('\'')) {
      label = label.substr(1, label.size() - 2);
    }
    if (label.size() > 1 && label.starts_with('#')) label = std::string(trim(label.substr(1)));
  }
  return separator == ' ' ? join_units_to_names(labels) : labels;
}

Labels labels_between_wide_gaps(std::string_view line) {
  std::string marked(line);
  for (std::size_t at = 0; at + 1 < marked.size(); ++at) {
    if (marked[at] == ' ' && marked[at + 1] == ' ') marked[at] = '\t';
  }
  Labels labels = labels_between(marked, '\t');
  std::erase(labels, "");
  return labels;
}

// A header is often typed by hand, and not with the rows' separator. So each way of cutting it is
// tried until one gives a label for each column.
Labels labels_of(std::string_view line, const RowStyle& style) {
  const std::size_t width = style.columns.size();
  const bool comment = line_kind(line, style.separator) == LineKind::comment;
  const std::string_view whole = line;
  if (comment) line = trim(line.substr(std::min(line.find_first_not_of(" \t#%!;/"), line.size())));
  Labels usual = labels_between(line, style.separator);
  if (usual.size() == width && (style.separator != ' ' || !usual[0].ends_with(','))) return usual;
  if (line.starts_with("``")) return {};

  std::vector<Labels> others = {labels_between(whole, style.separator),
                                labels_between_wide_gaps(line)};
  if (style.separator == ' ' && comment) others.erase(others.begin());
  if (style.separator == ' ' || comment) others.push_back(labels_between(line, ','));
  if (style.separator == '\t' || comment) others.push_back(labels_between(line, ' '));
  const std::size_t colon = line.find(':');
  if (colon != line.npos && line.substr(0, colon).find_first_of(" \t,;") == line.npos &&
      width > 1 && (comment || style.separator == ' ')) {
    others.push_back(labels_between(line.substr(colon + 1), style.separator));
  }
  const auto found = std::ranges::find(others, width, &Labels::size);
  return found != others.end() ? *found : usual;
}

using LabelSpan = std::span<const std::string>;

std::size_t count_words(LabelSpan labels) {
  return std::ranges::count_if(labels, [](const std::string& label) {
    return !label.empty() && !is_value(meaning_of(label));
  });
}

bool holds_numbers(LabelSpan labels) {
  return count_words(labels) + std::ranges::count(labels, "") < labels.size();
}

// A `step` counts the lines that are not empty, from 0 for the one just above the rows.
class HeaderSearch {
 public:
  HeaderSearch(Lines above, const RowStyle& style)
      : above_(above), style_(style), width_(style.columns.size()) {
    constexpr std::size_t most_lines = 8;
    for (std::size_t line = above.size(); line-- > 0 && near_.size() < most_lines;) {
      if (line_kind(above[line], style.separator) != LineKind::empty) near_.push_back(line);
    }
  }

  // Comments, or a title such as "[Data]", may come between the names and the rows.
  [[nodiscard]] std::optional<Header> find() const {
    if (near_.empty()) return std::nullopt;
    std::optional<Header> nearest = header_at(0);
    const bool title =
        !nearest && width_ > 1 && count_words(labels(0)) == 1 && !holds_numbers(labels(0));
    const bool sure = nearest && (nearest->line < near_[0] ||
                                  (has_separator(0) && !holds_numbers(nearest->names)));
    if (sure || (!is_comment(0) && !title)) return nearest;
    std::size_t step = 1;
    while (step < near_.size() && is_comment(step)) ++step;
    std::optional<Header> farther = step < near_.size() ? header_at(step) : std::nullopt;
    return farther && names_every_column(farther->names) && !repeats_a_label(farther->names)
               ? farther
               : nearest;
  }

 private:
  [[nodiscard]] Labels labels(std::size_t step) const {
    return labels_of(above_[near_[step]], style_);
  }

  [[nodiscard]] bool has_separator(std::size_t step) const {
    return style_.separator == ' ' ||
           above_[near_[step]].find(style_.separator) != std::string_view::npos;
  }

  [[nodiscard]] bool is_comment(std::size_t step) const {
    return line_kind(above_[near_[step]], style_.separator) == LineKind::comment;
  }

  // The first column may be row numbers, and an empty column needs no name.
  [[nodiscard]] bool names_every_column(const Labels& names) const {
    if (names.size() < width_ || (names.size() > width_ && style_.separator == ' ')) return false;
    for (std::size_t column = 1; column < width_; ++column) {
      if (names[column].empty() && style_.columns[column].kind != ColumnStyle::unknown)
        return false;
    }
    return !holds_numbers(names);
  }

  // Words over the columns, and numbers to the right of them.
  [[nodiscard]] bool has_settings_beside(LabelSpan words) const {
    return style_.separator != ' ' && words.size() > width_ &&
           !holds_numbers(words.first(width_)) && holds_numbers(words);
  }

  // Such as "# Laser power=5 mW". But "t,T=300,T=310" names columns.
  [[nodiscard]] bool is_setting(std::size_t step, const Labels& words) const {
    const auto assigns = [](const std::string& word) {
      return word.ends_with(':') || word.find('=') < word.find_first_of("([");
    };
    if (words[0].ends_with(':') || words[0].ends_with('=')) return true;
    if (style_.separator != ' ' && has_separator(step) && !is_comment(step)) return false;
    return assigns(words[0]) || std::ranges::count_if(words, assigns) == 1;
  }

  // A few phrases with commas between them, and not one for each column.
  [[nodiscard]] bool is_sentence(std::size_t step, const Labels& words) const {
    constexpr std::size_t most_phrases = 4;
    const auto is_long = [](const std::string& word) { return std::ranges::count(word, ' ') > 2; };
    return words.size() != width_ && words.size() <= most_phrases &&
           above_[near_[step]].find(", ") != std::string_view::npos &&
           (words.size() > width_ || std::ranges::any_of(words, is_long));
  }

  // The header whose last line is at this step: names, perhaps above units and then descriptions.
  [[nodiscard]] std::optional<Header> header_at(std::size_t step) const {
    if (std::optional<Header> header = two_lines_at(step)) return header;
    if (!holds_numbers(labels(step))) {
      std::optional<Header> header = two_lines_at(step + 1);
      if (header && !header->units.empty() && header->names.size() == width_) return header;
    }
    return names_at(step);
  }

  // The lower line has units; or else the ends of the names, if by itself it leaves some out.
  [[nodiscard]] std::optional<Header> two_lines_at(std::size_t step) const {
    if (step + 1 >= near_.size() || (width_ > 1 && !has_separator(step + 1))) return std::nullopt;
    Labels lower = labels(step);
    Header header{near_[step + 1], labels(step + 1)};
    Labels& names = header.names;
    if (!names_every_column(names) || lower.size() > names.size() || is_setting(step + 1, names) ||
        is_sentence(step + 1, names))
      return std::nullopt;
    // A remark above one column, whose name may be a unit's too, as "m" is.
    if (width_ == 1 && is_comment(step + 1) && !is_comment(step) &&
        names[0].find(' ') != names[0].npos)
      return std::nullopt;
    const bool touching = header.line + 1 == near_[step];
    if (names.size() > width_ && !touching) return std::nullopt;
    const bool beside = has_settings_beside(lower);
    if (beside) names.resize(width_);
    if (beside || (are_units(lower) && (!repeats_a_label(names) || repeats_a_label(lower)))) {
      const bool in_place =
          lower.size() >= width_ || (style_.separator != ' ' && has_separator(step));
      if (in_place) header.units = lower;
      return header;
    }
    if (names.size() != width_ || lower.size() != width_ || holds_numbers(lower) || !touching ||
        is_comment(step) != is_comment(step + 1))
      return std::nullopt;
    bool gaps = false;
    for (std::size_t k = 0; k < width_; ++k) gaps |= lower[k].empty() && !names[k].empty();
    for (std::size_t k = 0; k < width_; ++k)
      names[k] = std::string(trim(names[k] + " " + lower[k]));
    return gaps && !repeats_a_label(names) ? std::optional(header) : std::nullopt;
  }

  [[nodiscard]] std::optional<Header> names_at(std::size_t step) const {
    Header header{near_[step], labels(step)};
    Labels& names = header.names;
    // A setting beside the names has a name of its own.
    if (has_settings_beside(names) && !is_value(meaning_of(names[width_]))) names.resize(width_);
    const std::size_t words = count_words(names);
    if (words == 0 || is_setting(step, names)) return std::nullopt;
    // "y vs x" is a title, though it may have a word for each column.
    if (names.size() == 3 && listed_in(" vs vs. versus against ", names[1]) &&
        (style_.separator == ' ' || !has_separator(step)))
      return std::nullopt;
    if (holds_numbers(names)) {
      // "time,0.1,1,10" names columns, but "Gain,10" among other lines is a setting.
      const bool alone = step + 1 == near_.size() || near_[step + 1] + 1 < near_[step];
      const bool fits = names.size() == width_ && !is_value(meaning_of(names[0]));
      return fits && (width_ > 2 || alone) ? std::optional(header) : std::nullopt;
    }
    if (names.size() == width_) return header;
    if (is_comment(step) || words < 2) return std::nullopt;

    // R leaves out the name of its column of row labels.
    const bool all_quoted = above_[header.line].starts_with('"') && words == names.size();
    if (names.size() + 1 == width_ && (all_quoted || style_.columns[0].kind == ColumnStyle::text)) {
      names.insert(names.begin(), "");
      return header;
    }
    if (style_.separator == ' ' || width_ < 2 || is_sentence(step, names) ||
        2 * names.size() < width_ || header.line + 1 < above_.size()) {
      return std::nullopt;
    }
    header.partial = names.size() < width_;
    names.resize(std::max(names.size(), width_));
    return header;
  }

  Lines above_;
  const RowStyle& style_;
  std::size_t width_;
  /// The lines that are not empty, from the rows upward.
  std::vector<std::size_t> near_;
};

}  // namespace

std::optional<Header> find_header(Lines above, const RowStyle& style) {
  return HeaderSearch(above, style).find();
}

Header header_from(Lines lines, std::size_t line, const RowStyle& style) {
  Header header{line, labels_between(lines[line], style.separator)};
  if (style.separator == ' ' && header.names.size() < style.columns.size()) {
    header.names.insert(header.names.begin(), "");
  }
  header.names.resize(style.columns.size());
  // An axis is named by its numbers, in the one spelling that a program can read back.
  for (std::size_t column = 0; column < header.names.size(); ++column) {
    if (meaning_of(header.names[column]) == Meaning::comma ||
        style.columns[column].decimal == ',') {
      const std::optional<double> value = number_in(header.names[column], ',');
      if (value) header.names[column] = fmt::format("{}", *value);
    }
  }
  return header;
}

std::vector<Column> named_columns(const Header& header) {
  std::vector<Column> columns;
  std::map<std::string, std::set<std::string>> labels_by_name;
  for (const std::string& label : header.names) {
    labels_by_name[columns.emplace_back(split_unit(label)).name].insert(label);
  }
  std::map<std::string, std::size_t> repeats;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    Column& column = columns[i];
    if (i < header.units.size() && !is_missing(without_brackets(header.units[i]))) {
      column.unit = without_brackets(header.units[i]);
    }
    if (column.name.empty()) continue;
    if (labels_by_name[column.name].size() > 1) column.name = header.names[i];
    const std::string base = column.name;
    for (std::size_t& repeat = ++repeats[base]; repeat > 1; ++repeat) {
      column.name = fmt::format("{}_{}", base, repeat);
      if (!labels_by_name.contains(column.name)) break;
    }
  }
  return columns;
}

}  // namespace talweg::io
