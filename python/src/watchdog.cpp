// Giving up a Python function where a search's wild values make it crawl.
#include "watchdog.hpp"

#include <algorithm>
#include <chrono>
#include <future>
#include <thread>

#include "core/order.hpp"
#include "module.hpp"
#include "start/trial_calls.hpp"

namespace talweg::python {
namespace {

using Seconds = std::chrono::duration<double>;

// Raises TimeoutError in this thread's Python code, if it still lives after a time. The GIL guards
// `is_set_` and `rang`.
class Alarm {
 public:
  Alarm(Seconds time, bool& rang)
      : ringer_([this, time, &rang, ended = ended_.get_future()] {
          if (ended.wait_for(time) == std::future_status::ready) return;
          const HeldGil held;
          rang = is_set_ && PyThreadState_SetAsyncExc(caller_, PyExc_TimeoutError) > 0;
        }) {}
  Alarm(const Alarm&) = delete;
  Alarm& operator=(const Alarm&) = delete;

  ~Alarm() {
    is_set_ = false;
    PyThreadState_SetAsyncExc(caller_, nullptr);
    ended_.set_value();
    const nb::gil_scoped_release released;
    ringer_.join();
  }

 private:
  unsigned long caller_ = PyThread_get_thread_ident();
  bool is_set_ = true;
  std::promise<void> ended_;
  std::thread ringer_;
};

}  // namespace

bool Watchdog::run(const std::function<void()>& call) {
  constexpr std::size_t calls_timed = 15;
  constexpr double times_usual = 10;
  constexpr double least_allowance = 0.1;
  // An alarm would slow a function that is as quick as this, and no integrator in Python is.
  constexpr double quick = 1.5e-4;
  if (!start::trial_calls.is_trial || is_quick_) {
    call();
    return true;
  }
  bool rang = false;
  try {
    const Alarm alarm(Seconds(allowance_), rang);
    const auto began = std::chrono::steady_clock::now();
    call();
    if (!rang && durations_.size() < calls_timed) {
      durations_.push_back(Seconds(std::chrono::steady_clock::now() - began).count());
      // Most trials may be wild.
      const double usual = order_statistic(durations_, durations_.size() / 4);
      allowance_ = std::max(times_usual * usual, least_allowance);
      is_quick_ = durations_.size() == calls_timed && usual < quick;
    }
  } catch (const nb::python_error& error) {
    if (!rang || !error.matches(PyExc_Exception)) throw;
  }
  if (!rang) return true;
  // The function may be slow at any values.
  if (durations_.empty()) allowance_ *= 2;
  return false;
}

}  // namespace talweg::python
