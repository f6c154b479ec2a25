// A command's arguments, and their translation into the library's types.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "talweg/parameters.hpp"

namespace talweg::cli {

/// Each accessor takes an option's name with its dashes, and refuses a malformed value.
class Arguments {
 public:
  using Given = std::map<std::string, std::vector<std::string>, std::less<>>;

  Arguments(const std::vector<std::string>& positionals, Given given, std::string command_line,
            bool prints_file);

  /// The positional arguments, other than those of the form name=number.
  [[nodiscard]] const std::vector<std::string>& words() const { return words_; }
  /// The positional arguments of the form name=number.
  [[nodiscard]] const std::vector<NamedValue>& starts() const { return starts_; }
  /// The whole command, quoted for a shell.
  [[nodiscard]] const std::string& command_line() const { return command_line_; }
  /// Whether an output file, such as that of --curve, is standard output.
  [[nodiscard]] bool prints_file() const { return prints_file_; }

  [[nodiscard]] bool has(std::string_view option) const { return given_.contains(option); }
  [[nodiscard]] std::vector<std::string> all(std::string_view option) const;
  /// The pieces between commas, of every use of the option.
  [[nodiscard]] std::vector<std::string> listed(std::string_view option) const;
  /// Empty if the option was not given.
  [[nodiscard]] std::string text(std::string_view option) const;
  [[nodiscard]] std::optional<double> number(std::string_view option) const;
  [[nodiscard]] std::optional<std::size_t> count(std::string_view option) const;
  /// yes or no
  [[nodiscard]] std::optional<bool> answer(std::string_view option) const;
  /// The value of --threads, or 0 for every core.
  [[nodiscard]] int threads() const;
  /// LO:HI, where either end may be empty.
  [[nodiscard]] std::optional<Interval> interval(std::string_view option) const;
  /// name=LO:HI
  [[nodiscard]] std::vector<Bound> bounds(std::string_view option) const;
  /// name=number
  [[nodiscard]] std::vector<NamedValue> values(std::string_view option) const;
  /// name=formula
  [[nodiscard]] std::vector<Definition> definitions(std::string_view option) const;

 private:
  std::vector<std::string> words_;
  std::vector<NamedValue> starts_;
  Given given_;
  std::string command_line_;
  bool prints_file_;
};

}  // namespace talweg::cli
