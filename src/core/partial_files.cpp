// Files being written, which are removed if a signal ends the process.
#include "core/partial_files.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <mutex>

namespace talweg {
namespace {

// A handler may take no lock, so the list has a fixed size. Files beyond it go unguarded.
std::array<std::atomic<const char*>, 64> partial_files;
std::mutex partial_files_lock;

void replace_handlers(void (*from)(int), void (*to)(int)) {
  for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM, SIGXCPU, SIGXFSZ}) {
    struct sigaction action = {};
    if (sigaction(signal, nullptr, &action) == 0 && action.sa_handler == from)
      std::signal(signal, to);
  }
}

void replace_entry(const char* from, const char* to) {
  const std::scoped_lock held(partial_files_lock);
  const auto entry = std::ranges::find_if(partial_files, [&](auto& path) { return path == from; });
  if (entry != partial_files.end()) *entry = to;
  if (std::ranges::any_of(partial_files, [](auto& path) { return path != nullptr; })) {
    replace_handlers(SIG_DFL, end_by_signal);
  } else {
    replace_handlers(end_by_signal, SIG_DFL);
  }
}

}  // namespace

void note_partial_file(const char* path) { replace_entry(nullptr, path); }

void forget_partial_file(const char* path) { replace_entry(path, nullptr); }

void end_by_signal(int signal) {
  for (const char* path : partial_files) {
    if (path != nullptr) unlink(path);
  }
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

}  // namespace talweg
