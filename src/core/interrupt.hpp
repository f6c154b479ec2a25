// Stopping on request. Every long loop asks `interrupted()`, and ends with Status::interrupted and
// the best point so far.
#pragma once

namespace talweg {

using InterruptCheck = bool (*)();

/// Installs the program's way of noticing Ctrl-C. It is called often and from any thread, so it
/// must be quick.
void set_interrupt_check(InterruptCheck check);

[[nodiscard]] bool interrupted();

}  // namespace talweg
