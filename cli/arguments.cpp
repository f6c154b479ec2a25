// A command's arguments, and their translation into the library's types.
#include "arguments.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <utility>

#include "core/fail.hpp"
#include "core/text.hpp"

namespace talweg::cli {
namespace {

bool is_name(std::string_view text) {
  const auto in_name = [](unsigned char c) { return std::isalnum(c) || c == '_' || c >= 0x80; };
  return !text.empty() && std::isdigit(static_cast<unsigned char>(text[0])) == 0 &&
         std::ranges::all_of(text, in_name);
}

std::optional<Definition> as_definition(std::string_view text) {
  const std::size_t equals = text.find('=');
  if (equals == std::string_view::npos || !is_name(trim(text.substr(0, equals)))) return {};
  return Definition{std::string(trim(text.substr(0, equals))),
                    std::string(text.substr(equals + 1))};
}

double number_in(std::string_view option, std::string_view text) {
  const std::optional<double> value = to_number(text);
  if (!value || std::isnan(*value)) fail("{} needs a number, but got '{}'", option, text);
  return *value;
}

Interval interval_in(std::string_view option, std::string_view text) {
  const std::vector<std::string> ends = split(text, ':');
  if (ends.size() != 2) fail("{} needs LO:HI (either may be empty), but got '{}'", option, text);
  return {ends[0].empty() ? -infinity : number_in(option, ends[0]),
          ends[1].empty() ? infinity : number_in(option, ends[1])};
}

}  // namespace

Arguments::Arguments(const std::vector<std::string>& positionals, Given given,
                     std::string command_line, bool prints_file)
    : given_(std::move(given)), command_line_(std::move(command_line)), prints_file_(prints_file) {
  for (const std::string& word : positionals) {
    const std::optional<Definition> definition = as_definition(word);
    if (const auto value = definition ? to_number(definition->formula) : std::nullopt) {
      starts_.push_back({definition->name, *value});
    } else {
      words_.push_back(word);
    }
  }
}

std::vector<std::string> Arguments::all(std::string_view option) const {
  const auto found = given_.find(option);
  return found != given_.end() ? found->second : std::vector<std::string>();
}

std::vector<std::string> Arguments::listed(std::string_view option) const {
  std::vector<std::string> pieces;
  for (const std::string& list : all(option))
    std::ranges::move(split(list, ','), std::back_inserter(pieces));
  return pieces;
}

std::string Arguments::text(std::string_view option) const {
  return has(option) ? all(option).back() : std::string();
}

std::optional<double> Arguments::number(std::string_view option) const {
  if (!has(option)) return {};
  return number_in(option, text(option));
}

std::optional<std::size_t> Arguments::count(std::string_view option) const {
  const std::optional<double> value = number(option);
  if (!value) return {};
  if (*value < 0 || *value > 0x1p53 || *value != std::floor(*value)) {
    fail("{} needs a whole number, 0 or more, but got '{}'", option, text(option));
  }
  return static_cast<std::size_t>(*value);
}

std::optional<bool> Arguments::answer(std::string_view option) const {
  if (!has(option)) return {};
  const std::string word = text(option);
  if (word != "yes" && word != "no") fail("{} takes yes or no, not '{}'", option, word);
  return word == "yes";
}

int Arguments::threads() const {
  return static_cast<int>(std::min<std::size_t>(count("--threads").value_or(0), 1 << 16));
}

std::optional<Interval> Arguments::interval(std::string_view option) const {
  if (!has(option)) return {};
  return interval_in(option, text(option));
}

std::vector<Bound> Arguments::bounds(std::string_view option) const {
  std::vector<Bound> bounds;
  for (const auto& [name, ends] : definitions(option)) {
    const auto [lower, upper] = interval_in(option, ends);
    bounds.push_back({name, lower, upper});
  }
  return bounds;
}

std::vector<NamedValue> Arguments::values(std::string_view option) const {
  std::vector<NamedValue> values;
  for (const auto& [name, value] : definitions(option)) {
    values.push_back({name, number_in(option, value)});
  }
  return values;
}

std::vector<Definition> Arguments::definitions(std::string_view option) const {
  std::vector<Definition> definitions;
  for (const std::string& text : all(option)) {
    const std::optional<Definition> definition = as_definition(text);
    if (!definition) fail("{} needs a name and '=' first, but got '{}'", option, text);
    definitions.push_back(*definition);
  }
  return definitions;
}

}  // namespace talweg::cli
