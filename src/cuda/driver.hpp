// The first GPU, through the CUDA driver. Every failure is an InputError that names the call.
#pragma once

#include <cstddef>
#include <map>
#include <mutex>
#include <string>

#include "cuda/compiler.hpp"
#include "cuda/device/launch.hpp"

namespace talweg::cuda {

using Handle = void*;

/// Memory on the card, with a pinned twin on the host through which it is filled or read.
struct Staged {
  DeviceAddress device = 0;
  char* host = nullptr;
  std::size_t bytes = 0;
};

/// Threads may share it. Its functions need a `Current` on the calling thread.
class Gpu {
 public:
  /// Refuses if there is no GPU. The result lives as long as the process.
  static Gpu& first();

  /// Makes the card's primary context the thread's own, and then restores the one before.
  class Current {
   public:
    explicit Current(const Gpu& gpu);
    Current(const Current&) = delete;
    Current& operator=(const Current&) = delete;
    ~Current();

   private:
    const Gpu& gpu_;
  };

  /// Compiled and loaded once.
  [[nodiscard]] Handle kernel(const std::string& source, const char* name);
  [[nodiscard]] Handle new_stream() const;
  /// Discards the contents if it must grow. No stream may be using it.
  void reserve(Staged& memory, std::size_t bytes) const;

  /// These only join a stream's queue.
  void upload(const Staged& memory, std::size_t offset, std::size_t bytes, Handle stream) const;
  void download(const Staged& memory, std::size_t offset, std::size_t bytes, Handle stream) const;
  void run(Handle kernel, std::size_t threads, Launch launch, Handle stream) const;
  void wait_for(Handle stream) const;

 private:
  Gpu();
  void bind_driver();
  void check(int code, const char* doing) const;

  /// The part of cuda.h that is used. Each function returns 0 on success.
  struct {
    int (*error_text)(int, const char**);
    int (*initialize)(unsigned flags);
    int (*version)(int*);
    int (*get_device)(int* device, int ordinal);
    int (*attribute)(int* value, int attribute, int device);
    int (*retain_context)(Handle*, int device);
    int (*push_context)(Handle);
    int (*pop_context)(Handle*);
    int (*load_module)(Handle*, const void* image);
    int (*get_function)(Handle*, Handle module, const char* name);
    int (*create_stream)(Handle*, unsigned flags);
    int (*wait)(Handle stream);
    int (*allocate)(DeviceAddress*, std::size_t);
    int (*release)(DeviceAddress);
    int (*allocate_pinned)(void**, std::size_t, unsigned flags);
    int (*release_pinned)(void*);
    int (*upload)(DeviceAddress to, const void* from, std::size_t, Handle stream);
    int (*download)(void* to, DeviceAddress from, std::size_t, Handle stream);
    int (*launch)(Handle function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                  unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                  Handle stream, void** arguments, void** extra);
  } driver_ = {};
  Handle context_ = nullptr;
  Target target_ = {};
  std::mutex kernels_mutex_;
  std::map<std::string, Handle> kernels_;
};

}  // namespace talweg::cuda
