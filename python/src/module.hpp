// What every file of bindings needs: a way to register itself, and to run without the GIL.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <chrono>
#include <exception>
#include <utility>

namespace talweg::python {

namespace nb = nanobind;

/// A constant of this type at namespace scope adds bindings to `talweg._core`. The order is not
/// defined, except that `Result` is bound first.
struct Bindings {
  explicit Bindings(void (*bind)(nb::module_&));
};

/// An attribute of a module, kept for good: hold it in a static.
[[nodiscard]] nb::handle imported(const char* module, const char* name);

/// While one lives, `interrupted()` lets Python's signal handlers run, a few times a second.
class SignalWatch {
 public:
  SignalWatch();
  SignalWatch(const SignalWatch&) = delete;
  SignalWatch& operator=(const SignalWatch&) = delete;
  ~SignalWatch();

  /// Whether a handler has raised an exception.
  bool poll();
  void rethrow() const;

 private:
  SignalWatch* outer_;
  std::chrono::steady_clock::time_point next_poll_;
  std::exception_ptr raised_;
};

/// Returns `work()`, run without the GIL. Ctrl-C stops it and raises KeyboardInterrupt.
template <class Work>
auto without_gil(const Work& work) {
  SignalWatch watch;
  try {
    auto result = [&] {
      const nb::gil_scoped_release released;
      return work();
    }();
    watch.rethrow();
    return result;
  } catch (...) {
    watch.rethrow();
    throw;
  }
}

}  // namespace talweg::python
