// The extension module: gathers the bindings, and connects Ctrl-C and errors to Python.
#include "module.hpp"

#include <atomic>
#include <thread>
#include <vector>

#include "core/interrupt.hpp"
#include "results.hpp"
#include "talweg/error.hpp"

namespace talweg::python {
namespace {

// Each poll takes the GIL, which another thread may hold for milliseconds.
constexpr auto poll_interval = std::chrono::milliseconds(50);

thread_local SignalWatch* current_watch = nullptr;
// For the pool's threads, which have no watch of their own. They cannot tell whose work they do, so
// they heed a signal only while no other thread has any.
std::atomic<bool> signal_raised = false;
std::atomic<int> watching_threads = 0;

std::vector<void (*)(nb::module_&)>& all_bindings() {
  static std::vector<void (*)(nb::module_&)> all;
  return all;
}

bool signal_pending() {
  return current_watch != nullptr ? current_watch->poll() : signal_raised && watching_threads == 1;
}

// At exit, Python before 3.14 ends a daemon thread by unwinding its stack, which through C++ would
// abort the process. Such a thread waits for the end instead, as it does in later versions.
void park_daemon_threads_at_exit() {
  static const std::terminate_handler earlier = std::set_terminate([] {
    while (Py_IsInitialized() == 0 && !std::current_exception())
      std::this_thread::sleep_for(std::chrono::hours(1));
    earlier();
  });
}

}  // namespace

Bindings::Bindings(void (*bind)(nb::module_&)) { all_bindings().push_back(bind); }

nb::handle imported(const char* module, const char* name) {
  return nb::getattr(nb::module_::import_(module), name).release();
}

SignalWatch::SignalWatch()
    : outer_(std::exchange(current_watch, this)),
      next_poll_(std::chrono::steady_clock::now() + poll_interval) {
  if (outer_ == nullptr) ++watching_threads;
}

SignalWatch::~SignalWatch() {
  current_watch = outer_;
  if (raised_) signal_raised = false;
  if (outer_ == nullptr) --watching_threads;
}

bool SignalWatch::poll() {
  if (raised_) return true;
  const auto now = std::chrono::steady_clock::now();
  if (now < next_poll_) return false;
  next_poll_ = now + poll_interval;
  const HeldGil held;
  if (PyErr_CheckSignals() == 0) return false;
  raised_ = std::make_exception_ptr(nb::python_error());
  signal_raised = true;
  return true;
}

void SignalWatch::rethrow() const {
  if (raised_) std::rethrow_exception(raised_);
}

}  // namespace talweg::python

NB_MODULE(_core, module) {
  using namespace talweg::python;
  // Caches keep objects until the process ends.
  nb::set_leak_warnings(false);
  talweg::set_interrupt_check(signal_pending);
  park_daemon_threads_at_exit();
  const nb::exception<talweg::InputError> error(module, "InputError", PyExc_ValueError);
  error.attr("__module__") = "talweg";
  error.attr("__doc__") = "Input that cannot be used. The message names the cause and place.";
  module.attr("version") = TALWEG_VERSION;
  bind_result(module);
  for (const auto bind : all_bindings()) bind(module);
}
