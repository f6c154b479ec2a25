// The talweg program: finds the command, runs it, and turns its outcome into an exit status.
#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <new>

#include "command.hpp"
#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "core/output_file.hpp"
#include "core/text.hpp"
#include "parse.hpp"

namespace talweg::cli {
namespace {

std::atomic<bool> stop_requested = false;

// The first Ctrl-C asks the solver for its best point so far; a second ends the program. A closed
// pipe or a file size limit becomes a failed write, so that partial files are cleared away.
void handle_signals() {
  struct sigaction action = {};
  action.sa_handler = [](int) { stop_requested = true; };
  action.sa_flags = static_cast<int>(SA_RESETHAND);
  sigaction(SIGINT, &action, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  set_interrupt_check([] { return stop_requested.load(); });
}

const Command& command_named(const std::string& name) {
  const auto found = std::ranges::find(commands(), name, &Command::name);
  if (found != commands().end()) return *found;
  std::vector<std::string> names;
  for (const Command& command : commands()) names.emplace_back(command.name);
  fail("there is no command '{}'{}\n'talweg --help' lists them", name, suggestion(name, names));
}

int print_and_succeed(const std::string& text) {
  write_file("-", text);
  return exit_converged;
}

int run_program(const std::vector<std::string>& words) {
  if (words.empty()) fail("name a command\n\n{}", program_help());
  if (words[0] == "--version") return print_and_succeed("talweg " TALWEG_VERSION "\n");
  if (words[0] == "--help" || words[0] == "-h" || words[0] == "help") {
    return print_and_succeed(words.size() > 1 ? command_help(command_named(words[1]))
                                              : program_help());
  }
  const Command& command = command_named(words[0]);
  const std::optional<Arguments> arguments = parse(command, {words.begin() + 1, words.end()});
  return arguments ? command.run(*arguments) : print_and_succeed(command_help(command));
}

}  // namespace
}  // namespace talweg::cli

int main(int count, char** words) {
  using namespace talweg::cli;
  try {
    handle_signals();
    return run_program({words + 1, words + count});
  } catch (const std::bad_alloc&) {
    std::fputs("talweg: there is not enough memory for this job\n", stderr);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "talweg: %s\n", error.what());
  }
  return exit_bad_input;
}
