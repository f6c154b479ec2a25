// Stopping on request. Every long loop asks `interrupted()`, and ends with Status::interrupted and
// the best point so far. Work that has no best point calls `abandon_if_interrupted()`.
#pragma once

namespace talweg {

using InterruptCheck = bool (*)();

/// Installs the program's way of noticing Ctrl-C. It is called often and from any thread, so it
/// must be quick.
void set_interrupt_check(InterruptCheck check);

/// Whether there is such a request, or the run's `Budget` is used up.
[[nodiscard]] bool interrupted();

/// Throws InputError on a request to stop, unless a solver has answered it already: what that
/// solver found is still to be reported.
void abandon_if_interrupted();

}  // namespace talweg
