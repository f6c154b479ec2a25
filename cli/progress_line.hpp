// One line of progress on standard error.
#pragma once

#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <string_view>

namespace talweg::cli {

/// It appears on a terminal once a run has lasted a moment, and is rubbed out at its end.
class ProgressLine {
 public:
  ProgressLine() = default;
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() {
    if (shown_) show("");
  }

  /// Whether it is time to `show` it.
  [[nodiscard]] bool is_due() const { return on_terminal_ && Clock::now() >= next_; }

  void show(std::string_view text) {
    next_ = Clock::now() + interval;
    shown_ = true;
    std::fprintf(stderr, "\r%.*s\033[K", static_cast<int>(text.size()), text.data());
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::milliseconds interval{100};

  Clock::time_point next_ = Clock::now() + interval;
  bool on_terminal_ = isatty(STDERR_FILENO) != 0;
  bool shown_ = false;
};

}  // namespace talweg::cli
