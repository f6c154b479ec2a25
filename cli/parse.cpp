// Reading a command line with CLI11, and printing help.
#include "parse.hpp"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <filesystem>

#include "core/fail.hpp"
#include "core/text.hpp"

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

void require_known(const Command& command, const Options& options, std::string_view word) {
  const std::string_view name = word.substr(0, word.find('='));
  if (std::ranges::find(options, name, &Option::name) != options.end()) return;
  std::vector<std::string> names;
  for (const Option& option : options) names.emplace_back(option.name);
  fail("{} has no option {}{}", command.name, name, suggestion(name, names));
}

bool same_file(const std::string& a, const std::string& b) {
  std::error_code missing;
  return std::filesystem::is_regular_file(a, missing) && std::filesystem::equivalent(a, b, missing);
}

void protect_inputs(const Options& options, const Arguments& arguments) {
  std::vector<std::string> inputs = arguments.words();
  std::vector<std::string> outputs;
  for (const Option& option : options) {
    if (option.takes == Takes::output) continue;
    for (const std::string& value : arguments.all(option.name)) {
      inputs.push_back(value);
      inputs.push_back(value.substr(value.find('=') + 1));
    }
  }
  for (const Option& option : options) {
    if (option.takes != Takes::output || !arguments.has(option.name)) continue;
    const std::string output = arguments.text(option.name);
    if (std::ranges::any_of(inputs, [&](const auto& input) { return same_file(input, output); })) {
      fail("{} {} would overwrite an input; choose another name", option.name, output);
    }
    if (output != "-" && std::ranges::count(outputs, output) > 0) {
      fail("two outputs are both named {}", output);
    }
    outputs.push_back(output);
  }
}

}  // namespace

std::optional<Arguments> parse(const Command& command, const std::vector<std::string>& words) {
  const Options options = command.options();
  std::string command_line = fmt::format("talweg {}", command.name);
  std::vector<std::string> marked;
  for (const std::string& word : words) {
    if (word == "--help" || word == "-h") return std::nullopt;
    if (word.starts_with("--")) require_known(command, options, word);
    marked.push_back(word.starts_with("--") ? word : plain_mark + word);
    command_line += " " + shell_word(word);
  }
  std::ranges::reverse(marked);

  CLI::App app;
  app.allow_extras();
  for (const Option& option : options) {
    const std::string name(option.name);
    if (option.takes == Takes::nothing) {
      app.add_flag(name)->disable_flag_override();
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
    if (!values.empty() && values.back().starts_with("--")) fail("{} needs a value", name);
    if (!values.empty()) given[name] = values;
  }
  Arguments arguments(unmarked(app.remaining()), std::move(given), command_line);
  protect_inputs(options, arguments);
  return arguments;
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
    help += fmt::format("  {:<26} {}\n", fmt::format("{} {}", option.name, option.placeholder),
                        option.help);
  }
  return help + fmt::format("\nExample:\n  {}\n", command.example);
}

}  // namespace talweg::cli
