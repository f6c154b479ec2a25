// Reading a command line with CLI11, and printing help.
#include "parse.hpp"

#include <CLI/CLI.hpp>
#include <algorithm>

#include "core/fail.hpp"
#include "core/output_file.hpp"
#include "core/reserved_outputs.hpp"
#include "core/text.hpp"
#include "report/text.hpp"

namespace talweg::cli {
namespace {

// CLI11 takes "-a*x" for an option and "[a]" for a list. So every word that is not an option is
// passed to it behind this mark.
constexpr char plain_mark = '\x01';

std::vector<std::string> unmarked(std::vector<std::string> words) {
  for (std::string& word : words) {
    if (word.starts_with(plain_mark)) word.erase(0, 1);
  }
  return words;
}

// CLI11 would refuse these too, but less clearly.
void check_option(const Command& command, const Options& options, std::string_view word,
                  std::string_view next) {
  const std::string_view name = word.substr(0, word.find('='));
  const auto option = std::ranges::find(options, name, &Option::name);
  if (option == options.end()) {
    std::vector<std::string> names;
    for (const Option& known : options) names.emplace_back(known.name);
    fail("{0} has no option {1}{2}\n'talweg {0} --help' lists its options", command.name, name,
         suggestion(name, names));
  }
  if (option->takes == Takes::nothing) {
    if (name != word) fail("{} takes no value", name);
  } else if (name == word ? next.starts_with("--") : word.size() == name.size() + 1) {
    fail("{0} needs a value: {0} {1}", name, option->placeholder);
  }
}

// Returns whether one of them, other than a picture for the terminal, is standard output.
bool reserve_outputs(const Options& options, const Arguments::Given& given) {
  reserve_output("-", "standard output");
  std::string printed;
  for (const Option& option : options) {
    const auto found = given.find(option.name);
    if (option.takes != Takes::output || found == given.end()) continue;
    const std::string& path = found->second.back();
    if (path.empty()) fail("{} needs a file's name", option.name);
    reserve_output(path, fmt::format("{} {}", option.name, path));
    if (descriptor_named(path) != descriptor_named("-") || option.name == "--plot") continue;
    if (!printed.empty()) fail("{} and {} would both be printed", printed, option.name);
    printed = option.name;
  }
  return !printed.empty();
}

}  // namespace

std::optional<Arguments> parse(const Command& command, const std::vector<std::string>& words) {
  const Options options = command.options();
  std::string command_line = fmt::format("talweg {}", command.name);
  std::vector<std::string> marked;
  bool options_ended = false;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::string& word = words[i];
    command_line += " " + shell_word(word);
    if (options_ended || (!word.starts_with("--") && word != "-h")) {
      marked.push_back(plain_mark + word);
    } else if (word == "--help" || word == "-h") {
      return std::nullopt;
    } else if (word == "--") {
      options_ended = true;
    } else {
      check_option(command, options, word, i + 1 < words.size() ? words[i + 1] : "--");
      marked.push_back(word);
    }
  }
  std::ranges::reverse(marked);

  CLI::App app;
  app.allow_extras();
  for (const Option& option : options) {
    const std::string name(option.name);
    if (option.takes == Takes::nothing) {
      app.add_flag(name);
    } else {
      app.add_option(name)->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
    }
  }
  try {
    app.parse(marked);
  } catch (const CLI::ParseError& error) {
    fail("{}", error.what());
  }

  Arguments::Given given;
  for (const Option& option : options) {
    const std::string name(option.name);
    const std::vector<std::string> values = unmarked(app.get_option(name)->results());
    if (values.size() > 1 && option.takes != Takes::many && option.takes != Takes::nothing) {
      fail("{} is given more than once", name);
    }
    if (!values.empty()) given[name] = values;
  }
  const bool prints_file = reserve_outputs(options, given);
  return Arguments(unmarked(app.remaining()), std::move(given), command_line, prints_file);
}

std::string mistyped_option(const Command& command, const std::vector<std::string>& words) {
  for (const Option& option : command.options()) {
    for (const std::string_view dash : {"-", "\u2013", "\u2014"}) {
      const std::string typed = fmt::format("{}{}", dash, option.name.substr(2));
      if (std::ranges::count(words, typed) > 0)
        return fmt::format("\nIf {} is meant as an option, write {}", typed, option.name);
    }
  }
  return {};
}

std::string program_help() {
  std::vector<Command> sorted = commands();
  std::ranges::sort(sorted, {}, &Command::name);
  std::string help = "Talweg fits curves and finds minima.\n\nUsage: talweg COMMAND ...\n\n";
  for (const Command& command : sorted) {
    help +=
        fmt::format("  {:<11}{}\n{:<15}{}\n", command.name, command.summary, "", command.example);
  }
  return help + "\n'talweg COMMAND --help' lists a command's options.\n";
}

std::string command_help(const Command& command) {
  std::string help = fmt::format("{}\n\nUsage: talweg {} {} [options]\n\n", command.summary,
                                 command.name, command.positionals);
  for (const Option& option : command.options()) {
    constexpr std::size_t indent = 29;
    help += fmt::format("  {:<{}} {}", fmt::format("{} {}", option.name, option.placeholder),
                        indent - 3, report::wrapped(option.help, indent, indent));
  }
  return help + fmt::format("\nExample:\n  {}\n", command.example);
}

}  // namespace talweg::cli
