// The words after a command's name, sorted into options, starts and the rest.
#include "arguments.hpp"

#include <algorithm>
#include <cctype>
#include <filesystem>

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

// The signs of a slip among words that were taken for formulas.
bool is_operator(std::string_view word) {
  return word.size() <= 2 && word.find_first_not_of("+-*/^~") == word.npos;
}
bool is_number(std::string_view word) { return to_number(word).has_value(); }
bool is_misspelt_start(std::string_view word) {
  return word == "=" || (as_definition(word) && word.find_first_of("*(") == word.npos);
}

const Option& option_named(const Command& command, const Options& options, std::string_view name) {
  const auto found = std::ranges::find(options, name, &Option::name);
  if (found != options.end()) return *found;
  std::vector<std::string> names;
  for (const Option& known : options) names.push_back(known.name);
  if (name == "--start") fail("give starts with no option, as in k=1.3");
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

bool names_a_file(const std::string& word) {
  std::error_code unreachable;
  return word == "-" || std::filesystem::exists(word, unreachable);
}

Arguments::Arguments(const Command& command, std::span<const std::string> words)
    : command_(command),
      offered_(command.options()),
      command_line_(fmt::format("talweg {}", command.name)) {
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
    if (path.ends_with(".json") && option.placeholder == "FILE.csv")
      fail("{} writes CSV; to save the result, write --json > {}", option.name, path);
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

void Arguments::refuse(std::initializer_list<std::string_view> options,
                       std::string_view reason) const {
  for (const std::string_view option : options) {
    if (has(option)) fail("{} {}", option, reason);
  }
}

const std::vector<std::string>& Arguments::files(std::size_t fewest, std::size_t most) const {
  const bool takes_starts = command_.positionals.find('=') != std::string_view::npos;
  if (words_.size() < fewest || words_.size() > most || !(takes_starts || starts_.empty()))
    refuse_words();
  return words_;
}

const std::string& Arguments::formula() const {
  if (words_.empty()) refuse_words();
  if (words_.size() > 1) refuse_formulas(words_);
  return words_[0];
}

// The model is the one word that names no file, or else the last.
std::pair<std::vector<std::string>, std::string> Arguments::files_and_model(
    std::size_t most) const {
  std::vector<std::string> files = words_;
  const auto others = std::ranges::stable_partition(files, names_a_file);
  if (others.size() > 1 && names_a_file(words_[0])) refuse_formulas(others);
  if (others.size() > 1) files = words_;
  if (files.size() < 2 || files.size() - 1 > most) refuse_words();
  // A model such as c may happen to be a file's name too.
  if (others.empty() && files.back().find('.') != std::string::npos)
    refuse_words("the model is missing");
  return {{files.begin(), files.end() - 1}, files.back()};
}

void Arguments::refuse_formulas(std::span<const std::string> formulas) const {
  const auto any = [&](const auto& test) { return std::ranges::any_of(formulas, test); };
  const auto offers = [&](const char* name) {
    return std::ranges::count(offered_, name, &Option::name) > 0;
  };
  const char* advice =
      std::any_of(words_.begin() + 1, words_.end(), is_operator)
          ? "put a formula that has spaces in quotes"
      : any(is_misspelt_start) ? "a start is a name and a number, with no spaces or commas: k=1.3"
      : any(is_number)         ? "an option takes one value, as in --range 0:2"
      : any(names_a_file) && offers("--data") ? "give the file with --data"
      : offers("--versus") ? "check the files' names, or compare models with --versus"
                           : "only one formula can be given";
  refuse_words(fmt::format("'{}' and '{}' cannot both be the formula; {}", formulas[0], formulas[1],
                           advice));
}

void Arguments::refuse_words(std::string_view fault) const {
  fail("{}{}{} takes {}, as in:\n  {}", fault, fault.empty() ? "" : "\n", command_.name,
       command_.positionals, command_.example);
}

}  // namespace talweg::cli
