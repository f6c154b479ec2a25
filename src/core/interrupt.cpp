// Stopping on request.
#include "core/interrupt.hpp"

#include <atomic>

namespace talweg {
namespace {
std::atomic<InterruptCheck> interrupt_check = nullptr;
}

void set_interrupt_check(InterruptCheck check) { interrupt_check = check; }

bool interrupted() {
  const InterruptCheck check = interrupt_check.load(std::memory_order_relaxed);
  return check != nullptr && check();
}

}  // namespace talweg
