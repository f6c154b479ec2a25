// What commands print and write.
#pragma once

#include <fmt/format.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <span>
#include <string>
#include <string_view>

#include "arguments.hpp"
#include "core/output_file.hpp"
#include "io/csv_writer.hpp"
#include "talweg/minimize.hpp"

namespace talweg::cli {

inline const Option json_option = {"--json", Takes::nothing, "", "Print the result as JSON"};

/// A line on standard error.
void complain(std::string_view message);

/// Prints text or JSON, with nothing in it that could drive a terminal. Standard output holds one
/// thing, so if a file is being printed there, this goes to standard error.
void print_report(const Arguments& arguments, std::string_view report);

/// Prints a result as text or as JSON, and returns the exit status that it calls for.
template <class AnyResult>
int print_result(const Arguments& arguments, const AnyResult& result) {
  print_report(arguments, arguments.has("--json") ? to_json(result) : to_text(result));
  return result.converged() ? exit_converged : exit_not_converged;
}

/// Whether to write a result to the file of an option. That of a run which `failed` does not
/// replace an older file, and then this says so.
[[nodiscard]] bool should_write(const Arguments& arguments, std::string_view option, bool failed);

/// A CSV file that is written as its rows come.
struct CsvFile : private OutputFile, io::CsvWriter {
  CsvFile(const std::string& path, std::span<const std::string> names,
          OnInterrupt on_interrupt = OnInterrupt::abandon)
      : OutputFile(path, on_interrupt), CsvWriter(static_cast<OutputFile&>(*this)) {
    header(names);
  }
  using CsvWriter::commit;
};

/// Writes a table as CSV, after the text `preamble`.
void write_table(const std::string& path, const Table& table, std::string_view preamble = {});

/// Writes a row for each point of a grid: its coordinates, and then its value in each surface.
void write_surfaces(const std::string& path, std::span<const std::string> header,
                    std::span<const Surface> surfaces);

/// A line on standard error, if that is a terminal. It appears once a run has lasted a moment, and
/// is erased at its end.
class ProgressLine {
 public:
  ProgressLine() = default;
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() {
    if (shown_) std::fputs("\r\033[K", stderr);
  }

  [[nodiscard]] bool on_terminal() const { return on_terminal_; }

  /// Calls `describe` for the line's text only if it is time to show one.
  void update(const auto& describe) {
    if (!on_terminal_ || Clock::now() < next_) return;
    next_ = Clock::now() + interval;
    shown_ = true;
    std::fprintf(stderr, "\r%s\033[K", describe().c_str());
  }

  void update(const Iterate& at, std::string_view quantity) {
    update([&] {
      return fmt::format("Iteration {}: {} {:.8g}", at.iteration, quantity, at.objective);
    });
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::milliseconds interval{100};

  Clock::time_point next_ = Clock::now() + interval;
  bool on_terminal_ = isatty(STDERR_FILENO) != 0;
  bool shown_ = false;
};

}  // namespace talweg::cli
