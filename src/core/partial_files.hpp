// Files being written, which are removed if a signal ends the process.
#pragma once

namespace talweg {

/// Until `forget_partial_file`, SIGTERM and its kin remove the file before they end the process.
/// A signal that the program handles or ignores is left alone. The string must last until then.
void note_partial_file(const char* path);
void forget_partial_file(const char* path);

/// Removes those files and lets the signal end the process. May be called from a signal handler.
void end_by_signal(int signal);

}  // namespace talweg
