// The first GPU, through the CUDA driver. Every failure is an InputError that names the call.
#pragma once

#include <unistd.h>

#include <cstddef>
#include <map>
#include <mutex>
#include <string>

#include "cuda/compiler.hpp"
#include "cuda/device/launch.hpp"

namespace talweg::cuda {

using Handle = void*;

/// Memory on the host that the card can copy to and from by itself.
struct Pinned {
  char* data = nullptr;
  std::size_t bytes = 0;
};

/// Threads may share it.
class Gpu {
 public:
  /// Refuses if there is no GPU, or in a child that was forked after the first call. The result
  /// lives as long as the process.
  static Gpu& first();

  /// Makes the card's primary context the thread's own, and then restores the one before.
  struct Current {
    explicit Current(const Gpu& gpu);
    Current(const Current&) = delete;
    Current& operator=(const Current&) = delete;
    ~Current();
  };

  /// Compiled and loaded once.
  [[nodiscard]] Handle kernel(const std::string& source, const char* name);

 private:
  Gpu();

  pid_t process_ = getpid();
  Handle context_ = nullptr;
  Target target_ = {};
  std::mutex kernels_mutex_;
  std::map<std::string, Handle> kernels_;
};

// These need a `Current` on the calling thread, as `kernel` does.

[[nodiscard]] Handle new_stream();
/// Discards the contents if it must grow. No stream may be using it.
void reserve(Pinned& memory, std::size_t bytes);
/// Memory on the card, or 0 if it has too little.
[[nodiscard]] DeviceAddress allocate(std::size_t bytes);
void release(DeviceAddress memory);

/// These only join a stream's queue.
void upload(DeviceAddress to, const char* from, std::size_t bytes, Handle stream);
void download(char* to, DeviceAddress from, std::size_t bytes, Handle stream);
void launch_kernel(Handle kernel, std::size_t threads, Launch launch, Handle stream);

void wait_for(Handle stream);
/// The same, but it reports no failure.
void drain(Handle stream) noexcept;

}  // namespace talweg::cuda
