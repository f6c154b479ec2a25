// What a command is: a name, its help, its options, and a function. Each command's file registers
// it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace talweg {
struct OptionRow;
}

namespace talweg::cli {

class Arguments;

enum class Takes {
  nothing,  ///< A flag.
  one,      ///< One value.
  many,     ///< One value, and may be repeated.
  output,   ///< A file to write, which may not be one of the inputs.
};

struct Option {
  std::string name;  ///< With its dashes.
  Takes takes;
  std::string_view placeholder;
  std::string help;
  /// The row of the library's table that it sets, if any.
  const OptionRow* row = nullptr;
};

/// Of several with one name, the first is shown and parsed, so a command may reword a table's row.
using Options = std::vector<Option>;

inline Options operator+(Options first, const Options& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

inline constexpr int exit_converged = 0;
inline constexpr int exit_not_converged = 1;
inline constexpr int exit_bad_input = 2;

struct Command {
  std::string_view name;
  std::string_view positionals;  ///< As the usage line shows them.
  std::string_view summary;
  std::string_view example;
  Options (*options)();
  /// Returns the exit status. Bad input is thrown as InputError.
  int (*run)(const Arguments&);
};

/// A constant of this type, at the end of a command's file, adds the command to the program.
struct Registration {
  explicit Registration(const Command& command) noexcept;
};

}  // namespace talweg::cli
