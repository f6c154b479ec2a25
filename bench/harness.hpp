// Timing, and the table that every benchmark prints.
#pragma once

#include <fmt/format.h>
#include <malloc.h>

#include <algorithm>
#include <chrono>
#include <fstream>
#include <functional>
#include <string>
#include <vector>

namespace bench {

struct Contender {
  std::string name;
  /// Does the whole job once, and returns the final objective.
  std::function<double()> run;
};

struct Measure {
  double seconds = 0;
  double objective = 0;
  double megabytes = 0;
};

inline double status_megabytes(const std::string& field) {
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(field)) return std::stod(line.substr(field.size() + 1)) / 1000;
  }
  return 0;
}

inline double seconds_for(const Contender& contender, int repeats) {
  const auto begin = std::chrono::steady_clock::now();
  for (int k = 0; k < repeats; ++k) contender.run();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - begin).count() / repeats;
}

/// The median of five rounds, in each of which the contenders run in turn. Memory is the peak
/// beyond what the process held before.
inline std::vector<Measure> measure(const std::vector<Contender>& contenders) {
  constexpr int rounds = 5;
  constexpr double round_seconds = 0.02;
  std::vector<Measure> measures(contenders.size());
  std::vector<std::vector<double>> times(contenders.size());
  for (std::size_t k = 0; k < contenders.size(); ++k) {
    malloc_trim(0);
    std::ofstream("/proc/self/clear_refs") << 5;
    const double before = status_megabytes("VmRSS");
    measures[k].objective = contenders[k].run();
    measures[k].megabytes = status_megabytes("VmHWM") - before;
  }
  for (int round = 0; round <= rounds; ++round) {
    for (std::size_t k = 0; k < contenders.size(); ++k) {
      const int repeats =
          round == 0 ? 1 : 1 + static_cast<int>(round_seconds / measures[k].seconds);
      if (round > 1 && measures[k].seconds > 0.5) continue;
      measures[k].seconds = seconds_for(contenders[k], repeats);
      if (round > 0) times[k].push_back(measures[k].seconds);
    }
  }
  for (std::size_t k = 0; k < contenders.size(); ++k) {
    std::ranges::sort(times[k]);
    measures[k].seconds = times[k][times[k].size() / 2];
  }
  return measures;
}

inline std::string duration_text(double seconds) {
  if (seconds < 1e-3) return fmt::format("{:.1f} µs", seconds * 1e6);
  return fmt::format("{:.2f} ms", seconds * 1e3);
}

/// The first contender is Talweg; each ratio is another's time over its time.
inline void compare(const std::string& workload, const std::vector<Contender>& contenders) {
  const std::vector<Measure> measures = measure(contenders);
  fmt::print("\n{}\n", workload);
  for (std::size_t k = 0; k < contenders.size(); ++k) {
    const Measure& own = measures[k];
    const double excess = own.objective - measures[0].objective;
    const double margin = 1e-6 * std::abs(measures[0].objective) + 1e-10;
    fmt::print(
        "  {:<22}{:>12}  objective {:<18.12g}{:>7.1f} MB{:>8.2f}x{}\n", contenders[k].name,
        duration_text(own.seconds), own.objective, own.megabytes, own.seconds / measures[0].seconds,
        excess < -margin ? "  lower than Talweg" : (excess <= margin ? "" : "  ends higher"));
  }
}

}  // namespace bench
