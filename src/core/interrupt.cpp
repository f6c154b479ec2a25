// Stopping on request.
#include "core/interrupt.hpp"

#include <atomic>

#include "core/budget.hpp"
#include "talweg/error.hpp"

namespace talweg {
namespace {

std::atomic<InterruptCheck> interrupt_check = nullptr;
std::atomic<bool> answered = false;

bool requested() {
  const InterruptCheck check = interrupt_check.load(std::memory_order_relaxed);
  if (check != nullptr && check()) return true;
  if (answered.load(std::memory_order_relaxed)) answered = false;
  return false;
}

}  // namespace

void set_interrupt_check(InterruptCheck check) { interrupt_check = check; }

bool interrupted() {
  if (!requested()) return Budget::current() != nullptr && Budget::current()->runs_out();
  answered = true;
  return true;
}

void abandon_if_interrupted() {
  if (requested() && !answered) throw InputError("interrupted");
}

}  // namespace talweg
