// The words after a command's name, sorted into options, starts and the rest.
#pragma once

#include <initializer_list>
#include <list>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "command.hpp"
#include "talweg/parameters.hpp"
#include "talweg/table.hpp"

namespace talweg::cli {

inline constexpr std::size_t any_number = -1;

/// Only a word that starts with two dashes is an option, since -a*x is a formula. Each accessor
/// takes an option's name with its dashes.
class Arguments {
 public:
  /// Reserves the output files, unless the words ask for help.
  Arguments(const Command& command, std::span<const std::string> words);

  [[nodiscard]] const Options& offered() const { return offered_; }
  /// The positional arguments, other than those of the form name=number.
  [[nodiscard]] const std::vector<std::string>& words() const { return words_; }
  /// These three refuse words of another number or kind, and say what may have been meant.
  [[nodiscard]] const std::vector<std::string>& files(std::size_t fewest, std::size_t most) const;
  [[nodiscard]] const std::string& formula() const;
  [[nodiscard]] std::pair<std::vector<std::string>, std::string> files_and_model(
      std::size_t most) const;
  /// The positional arguments of the form name=number.
  [[nodiscard]] const std::vector<NamedValue>& starts() const { return starts_; }
  /// The whole command, quoted for a shell.
  [[nodiscard]] const std::string& command_line() const { return command_line_; }
  /// Whether an output file, such as that of --curve, is standard output.
  [[nodiscard]] bool prints_file() const { return !printed_.empty(); }

  [[nodiscard]] bool has(std::string_view option) const { return given_.contains(option); }
  [[nodiscard]] std::span<const std::string> all(std::string_view option) const;
  /// Empty if the option was not given.
  [[nodiscard]] std::string text(std::string_view option) const;
  /// Refuses the first of these options that was given, with a reason such as "needs --inverse".
  void refuse(std::initializer_list<std::string_view> options, std::string_view reason) const;
  /// Shows what the command takes, after `fault` if there is one.
  [[noreturn]] void refuse_words(std::string_view fault = {}) const;

  /// Keeps a table for options to look at.
  const Table& keep(Table table) const { return tables_.emplace_back(std::move(table)); }

 private:
  void add_positional(const std::string& word);
  void reserve_outputs();
  [[noreturn]] void refuse_formulas(std::span<const std::string> formulas) const;

  const Command& command_;
  Options offered_;
  std::vector<std::string> words_;
  std::vector<NamedValue> starts_;
  std::map<std::string, std::vector<std::string>, std::less<>> given_;
  std::string command_line_;
  /// The option whose file is standard output.
  std::string printed_;
  mutable std::list<Table> tables_;
};

/// The two sides of name=text, if the text has that form.
[[nodiscard]] std::optional<Definition> as_definition(std::string_view text);
[[nodiscard]] bool names_a_file(const std::string& word);

}  // namespace talweg::cli
