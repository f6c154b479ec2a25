// The options that minimize, maximize, compare, grad and root share.
#pragma once

#include <memory>
#include <string>

#include "arguments.hpp"
#include "command.hpp"
#include "io/csv_writer.hpp"
#include "talweg/minimize.hpp"

namespace talweg::cli {

/// The data for sum and mean, fixed and tied names, and penalties.
[[nodiscard]] Options objective_options();
/// Bounds, constraints, steps and stopping rules.
[[nodiscard]] Options descent_options();

/// The one formula that a command takes.
[[nodiscard]] const std::string& formula_of(const Arguments& arguments, std::string_view command);

/// The table of --data; empty without it.
[[nodiscard]] Table read_data(const Arguments& arguments);

/// Reads both groups and the starts, but not --method. An option that a command lacks keeps its
/// default. The table must outlive the options.
[[nodiscard]] MinimizeOptions minimize_options(const Arguments& arguments, const Table& table);

/// Writes iterates as rows of CSV: the iteration, the variables, the objective, the gradient's
/// norm.
class TraceFile {
 public:
  /// `extra` names the columns after the variables: one for the objective alone, or two.
  TraceFile(const std::string& path, std::vector<std::string> variables,
            const std::vector<std::string>& extra);

  void add(const Iterate& iterate);
  void commit() { writer_.commit(); }

 private:
  OutputFile file_;
  io::CsvWriter writer_;
  bool with_gradient_;
};

}  // namespace talweg::cli
