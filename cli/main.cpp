// The talweg program: finds the command, runs it, and turns its outcome into an exit status.
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <new>
#include <tuple>

#include "command.hpp"
#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "core/output_file.hpp"
#include "core/partial_files.hpp"
#include "core/printable.hpp"
#include "core/reserved_outputs.hpp"
#include "core/text.hpp"
#include "parse.hpp"

namespace talweg::cli {
namespace {

std::atomic<bool> stop_requested = false;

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

void complain(std::string_view message) {
  std::fprintf(stderr, "talweg: %s\n", printable_lines(message).c_str());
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

int run_command(const Command& command, const std::vector<std::string>& words) {
  try {
    const std::optional<Arguments> arguments = parse(command, words);
    if (!arguments) return print_and_succeed(command_help(command));
    const int status = command.run(*arguments);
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
