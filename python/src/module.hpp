// What every file of bindings needs: a way to register itself, and to run without the GIL.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <array>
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

/// Lets the garbage collector see a bound class's `references()`, so that cycles through it are
/// freed.
template <class Bound>
nb::type_slots collectable() {
  const traverseproc traverse = [](PyObject* self, visitproc visit, void* arg) {
    Py_VISIT(Py_TYPE(self));
    if (!nb::inst_ready(self)) return 0;
    for (const nb::handle reference : nb::inst_ptr<Bound>(self)->references())
      Py_VISIT(reference.ptr());
    return 0;
  };
  static const std::array<PyType_Slot, 2> slots = {
      {{Py_tp_traverse, reinterpret_cast<void*>(traverse)}}};
  return nb::type_slots(slots.data());
}

/// Holds the GIL. At exit a daemon thread stops here, where nanobind's guard would go on without
/// it.
class HeldGil {
 public:
  HeldGil() = default;
  HeldGil(const HeldGil&) = delete;
  HeldGil& operator=(const HeldGil&) = delete;
  ~HeldGil() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_ = PyGILState_Ensure();
};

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
