// The list of commands.
#include "command.hpp"

namespace talweg::cli {

Options operator+(Options first, const Options& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::vector<Command>& commands() {
  static std::vector<Command> registered;
  return registered;
}

Registration::Registration(const Command& command) noexcept { commands().push_back(command); }

}  // namespace talweg::cli
