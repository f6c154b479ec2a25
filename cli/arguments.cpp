// The words after a command's name, sorted into options, starts and the rest.
#include "arguments.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "core/fail.hpp"
#include "core/output_file.hpp"
#include "core/reserved_outputs.hpp"
#include "core/text.hpp"

namespace talweg::cli {
namespace {

bool is_name(std::string_view text) {
  const auto in_name = [](unsigned char c) { return std::isalnum(c) || c == '_' || c >= 0x80; };
  return !text.empty() && std::isdigit(static_cast<unsigned char>(text[0])) == 0 &&
         std::ranges::all_of(text, in_name);
}

const Option& option_named(const Command& command, const Options& options, std::string_view name) {
  const auto found = std::ranges::find(options, name, &Option::name);
  if (found != options.end()) return *found;
  std::vector<std::string> names;
  for (const Option& known : options) names.push_back(known.name);
  fail("{0} has no option {1}{2}\n'talweg {0} --help' lists its options", command.name, name,
       suggestion(name, names));
}

}  // namespace

std::optional<Definition> as_definition(std::string_view text) {
  // The group in name[GROUP] may have any label.
  const std::size_t name_end = std::min(text.find_first_of("=["), text.size());
  const bool grouped = text.substr(name_end).starts_with('[');
  const std::size_t equals = text.find('=', grouped ? text.find(']') : name_end);
  if (equals == std::string_view::npos || !is_name(trim(text.substr(0, name_end)))) return {};
  return Definition{std::string(trim(text.substr(0, equals))),
                    std::string(text.substr(equals + 1))};
}

double number_in(std::string_view option, std::string_view text) {
  const std::optional<double> value = to_number(text);
  if (!value || std::isnan(*value)) fail("{} needs a number, but got '{}'", option, text);
  return *value;
}

Arguments::Arguments(const Command& command, std::span<const std::string> words)
    : offered_(command.options()), command_line_(fmt::format("talweg {}", command.name)) {
  for (const std::string& word : words) command_line_ += " " + shell_word(word);
  const auto options_end = std::ranges::find(words, "--");
  for (auto word = words.begin(); word != words.end(); ++word) {
    if (word == options_end) continue;
    if (word > options_end || !(word->starts_with("--") || *word == "-h")) {
      add_positional(*word);
      continue;
    }
    if (*word == "--help" || *word == "-h") {
      given_["--help"];
      return;
    }
    const std::size_t equals = word->find('=');
    const bool joined = equals != std::string::npos;
    const Option& option = option_named(command, offered_, word->substr(0, equals));
    std::vector<std::string>& values = given_[option.name];
    if (option.takes == Takes::nothing) {
      if (joined) fail("{} takes no value", option.name);
      values = {""};
      continue;
    }
    if (joined ? equals + 1 == word->size() : word + 1 == words.end() || word[1].starts_with("--"))
      fail("{0} needs a value: {0} {1}", option.name, option.placeholder);
    if (!values.empty() && option.takes != Takes::many)
      fail("{} is given more than once", option.name);
    values.push_back(joined ? word->substr(equals + 1) : *++word);
  }
  reserve_outputs();
}

void Arguments::add_positional(const std::string& word) {
  const std::optional<Definition> definition = as_definition(word);
  if (const auto value = definition ? to_number(definition->formula) : std::nullopt) {
    starts_.push_back({definition->name, *value});
  } else {
    words_.push_back(word);
  }
}

void Arguments::reserve_outputs() {
  reserve_output("-", "standard output");
  for (const Option& option : offered_) {
    if (option.takes != Takes::output || !has(option.name)) continue;
    const std::string path = text(option.name);
    if (path.empty()) fail("{} needs a file's name", option.name);
    reserve_output(path, fmt::format("{} {}", option.name, path));
    // A picture for the terminal follows the report.
    if (descriptor_named(path) != descriptor_named("-") || option.name == "--plot") continue;
    if (prints_file()) fail("{} and {} would both be printed", printed_, option.name);
    printed_ = option.name;
  }
}

std::span<const std::string> Arguments::all(std::string_view option) const {
  const auto found = given_.find(option);
  return found != given_.end() ? found->second : std::span<const std::string>();
}

std::string Arguments::text(std::string_view option) const {
  return has(option) ? all(option).back() : std::string();
}

std::optional<double> Arguments::number(std::string_view option) const {
  if (!has(option)) return {};
  return number_in(option, text(option));
}

}  // namespace talweg::cli
