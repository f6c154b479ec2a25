// A workload as bench/speed hands it over, and the contenders for each kind.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "talweg/result.hpp"

namespace bench {

/// A folder with a file for each setting: NAME.f64 holds doubles, and NAME.txt text. A setting that
/// is absent is empty, or 0.
class Job {
 public:
  explicit Job(const std::filesystem::path& folder);

  [[nodiscard]] const std::vector<double>& numbers(const std::string& name) const;
  [[nodiscard]] double number(const std::string& name) const;
  [[nodiscard]] std::size_t count(const std::string& name) const;
  [[nodiscard]] std::string text(const std::string& name) const;
  [[nodiscard]] std::vector<std::string> words(const std::string& name) const;

 private:
  std::map<std::string, std::vector<double>> numbers_;
  std::map<std::string, std::string> texts_;
};

struct Contender {
  std::string name;
  /// Does the whole job once, and returns the final objective. Only peers heed the tolerance.
  std::function<double(double tolerance)> run;
};

/// Talweg comes first. They may refer to the job.
using Contenders = std::vector<Contender>;

inline double verified(const talweg::Result& result) {
  return result.converged() ? result.objective : talweg::infinity;
}

/// The batch of a job, from its starts.
Contender talweg_batch(const Job& job);

Contenders for_shapes(const Job& job);
Contenders for_fit(const Job& job);
Contenders for_groups(const Job& job);
Contenders for_batch(const Job& job);
Contenders for_peaks(const Job& job);
Contenders for_picture(const Job& job);
Contenders for_minimum(const Job& job);
Contenders for_root(const Job& job);
Contenders for_training(const Job& job);
Contenders for_reading(const Job& job);

}  // namespace bench
