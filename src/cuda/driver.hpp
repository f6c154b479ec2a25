// GPUs, through the CUDA driver. Every failure is an InputError that names the call.
#pragma once

#include <condition_variable>
#include <cstddef>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "cuda/compiler.hpp"
#include "cuda/device/launch.hpp"

namespace talweg::cuda {

using Handle = void*;

/// Memory on the host that the card can copy to and from by itself.
struct Pinned {
  char* data = nullptr;
  std::size_t bytes = 0;
};

/// What one thread needs to use a card.
struct Workspace {
  Handle stream = nullptr;
  Pinned input;
  Pinned output;
};

/// Threads may share it.
class Gpu {
 public:
  /// Refuses if there is no such GPU, or in a child that was forked after the first call. The
  /// result lives as long as the process.
  static Gpu& numbered(int ordinal);

  /// Makes the card's primary context the thread's own, and then restores the one before. CuPy,
  /// PyTorch and JAX use that context too.
  struct Current {
    explicit Current(const Gpu& gpu);
    Current(const Current&) = delete;
    Current& operator=(const Current&) = delete;
    ~Current();
  };

  /// Memory on the card and a Workspace, from pools that last as long as the process, because
  /// pinning memory takes longer than most batches. A thread may hold one lease at a time.
  class Lease {
   public:
    /// If the card is full, it waits for other leases to end. Once there are none it settles for
    /// less than is `wanted`, and refuses if there is not even the `least`.
    Lease(Gpu& gpu, std::size_t wanted, std::size_t least);
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    /// Waits for the stream, which after a failure may still be using the memory.
    ~Lease();

    DeviceAddress address = 0;
    std::size_t bytes = 0;
    Workspace host;

   private:
    bool take_idle(std::size_t wanted);
    bool take_new(std::size_t size);

    Gpu& gpu_;
  };

  /// Compiled and loaded once.
  [[nodiscard]] Handle kernel(const std::string& source, const char* name);
  /// Frees memory once the card's work is done. At exit or after a fork it quietly cannot.
  void release(DeviceAddress address) const;

 private:
  explicit Gpu(int ordinal);

  Handle context_ = nullptr;
  Target target_ = {};
  std::mutex kernels_mutex_;
  std::map<std::string, Handle> kernels_;

  std::mutex pool_mutex_;
  std::condition_variable returned_;
  std::vector<std::pair<DeviceAddress, std::size_t>> idle_memory_;
  std::vector<Workspace> idle_workspaces_;
  std::size_t lent_ = 0;
};

/// The ordinal of the card in whose memory this lies, if it does.
[[nodiscard]] std::optional<int> card_holding(const void* data);

// These need a `Current` on the calling thread, as `kernel` and a lease do.

/// Room for doubles, which are all NaN; or 0 if the card is too full.
[[nodiscard]] DeviceAddress allocate_unknowns(std::size_t count);
/// Discards the contents if it must grow. No stream may be using it.
void reserve(Pinned& memory, std::size_t bytes);

/// These only join a stream's queue.
void upload(DeviceAddress to, const char* from, std::size_t bytes, Handle stream);
void download(char* to, DeviceAddress from, std::size_t bytes, Handle stream);
void launch_kernel(Handle kernel, std::size_t threads, Launch launch, Handle stream);

void wait_for(Handle stream);
/// Waits for the work in the legacy default stream, by which DLPack hands over an array.
void wait_for_caller();
/// Copies from the card, once that work is done.
void fetch(void* to, const void* from, std::size_t bytes);

}  // namespace talweg::cuda
