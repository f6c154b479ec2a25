// Giving up a Python function where a search's wild values make it crawl, as they do an integrator.
#pragma once

#include <functional>
#include <vector>

namespace talweg::python {

/// For the calls of one function. Use it with the GIL held.
class Watchdog {
 public:
  /// Returns false if the call is a trial that took far longer than most, and was ended by an
  /// exception in its Python code.
  [[nodiscard]] bool run(const std::function<void()>& call);

 private:
  /// In seconds, of the first trials that ended by themselves.
  std::vector<double> durations_;
  /// What a trial may take. At first that leaves time for imports and compilers.
  double allowance_ = 2;
  bool is_quick_ = false;
};

}  // namespace talweg::python
