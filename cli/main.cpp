// The talweg program: finds the command, runs it or prints its help, and gives the exit status.
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <new>
#include <tuple>

#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "core/partial_files.hpp"
#include "core/reserved_outputs.hpp"
#include "core/text.hpp"
#include "output.hpp"
#include "report/text.hpp"

namespace talweg::cli {
namespace {

std::atomic<bool> stop_requested = false;

std::vector<Command>& commands() {
  static std::vector<Command> registered;
  return registered;
}

// The first Ctrl-C asks the solver for its best point so far; a second ends the program. A file
// size limit becomes a failed write, like a full disk.
void handle_signals() {
  struct sigaction action = {};
  action.sa_handler = [](int signal) {
    if (stop_requested.exchange(true)) end_by_signal(signal);
    if (isatty(STDERR_FILENO) != 0) alarm(1);
  };
  sigaction(SIGINT, &action, nullptr);
  std::signal(SIGALRM, [](int) {
    constexpr std::string_view hint = "\ntalweg: finishing this step; Ctrl-C again ends at once\n";
    std::ignore = write(STDERR_FILENO, hint.data(), hint.size());
  });
  std::signal(SIGXFSZ, SIG_IGN);
  set_interrupt_check([] { return stop_requested.load(); });
}

const Command& command_named(const std::string& name) {
  const auto found = std::ranges::find(commands(), name, &Command::name);
  if (found != commands().end()) return *found;
  if (name.starts_with("--"))
    fail("the command comes before '{0}', as in 'talweg fit ... {0}'", name);
  std::vector<std::string> names;
  for (const Command& command : commands()) names.emplace_back(command.name);
  fail("there is no command '{}'{}\n'talweg --help' lists them", name, suggestion(name, names));
}

// A line to add to a refusal, if a word is an option with the wrong dash. That alone is no error,
// since -x is a formula.
std::string mistyped_option(const Command& command, const std::vector<std::string>& words) {
  for (const Option& option : command.options()) {
    for (const std::string_view dash : {"-", "\u2013", "\u2014"}) {
      const std::string typed = fmt::format("{}{}", dash, option.name.substr(2));
      if (std::ranges::count(words, typed) > 0)
        return fmt::format("\nIf {} is meant as an option, write {}", typed, option.name);
    }
  }
  return std::ranges::count(words, "-o") > 0 ? "\nOptions have two dashes, as in --out" : "";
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
  const Options options = command.options();
  for (const Option& option : options) {
    if (&option != &*std::ranges::find(options, option.name, &Option::name)) continue;
    constexpr std::size_t indent = 29;
    const std::string usage = fmt::format("  {} {}", option.name, option.placeholder);
    help += usage.size() < indent ? fmt::format("{:<{}}", usage, indent)
                                  : fmt::format("{}\n{:<{}}", usage, "", indent);
    help += report::wrapped(option.help, indent, indent);
  }
  return help + fmt::format("\nExample:\n  {}\n", command.example);
}

int print_and_succeed(const std::string& text) {
  write_file("-", text);
  return exit_converged;
}

int run_command(const Command& command, const std::vector<std::string>& words) {
  try {
    const Arguments arguments(command, words);
    if (arguments.has("--help")) return print_and_succeed(command_help(command));
    const int status = command.run(arguments);
    if (!stop_requested) return status;
    for (const std::string& path : outputs_not_replaced())
      complain(fmt::format("the run was interrupted, so the older {} is kept", path));
    return std::max(status, exit_not_converged);
  } catch (const InputError& error) {
    if (stop_requested) end_by_signal(SIGINT);
    fail("{}{}", error.what(), mistyped_option(command, words));
  }
}

int run_program(const std::vector<std::string>& words) {
  if (words.empty()) fail("name a command\n\n{}", program_help());
  if (words[0] == "--version") return print_and_succeed("talweg " TALWEG_VERSION "\n");
  if (words[0] == "--help" || words[0] == "-h" || words[0] == "help") {
    return print_and_succeed(words.size() > 1 ? command_help(command_named(words[1]))
                                              : program_help());
  }
  return run_command(command_named(words[0]), {words.begin() + 1, words.end()});
}

}  // namespace

Registration::Registration(const Command& command) noexcept { commands().push_back(command); }

}  // namespace talweg::cli

int main(int count, char** words) {
  using namespace talweg::cli;
  try {
    handle_signals();
    return run_program({words + 1, words + count});
  } catch (const std::bad_alloc&) {
    std::fputs("talweg: there is not enough memory for this job\n", stderr);
  } catch (const std::exception& error) {
    complain(error.what());
  }
  return exit_bad_input;
}
