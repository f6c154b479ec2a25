// Memory on the card, lent to one stream at a time from a pool that lasts as long as the process.
#pragma once

#include <cstddef>

#include "cuda/driver.hpp"

namespace talweg::cuda {

/// It needs a `Gpu::Current` on the calling thread, which may hold no other lease.
class Lease {
 public:
  /// If the card is full, it waits for other leases to end. Once there are none it settles for
  /// less than is `wanted`, and refuses if there is not even the `least`.
  Lease(std::size_t wanted, std::size_t least, Handle stream);
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  /// Waits for the stream, which after a failure may still be using the memory.
  ~Lease();

  [[nodiscard]] DeviceAddress address() const { return address_; }
  [[nodiscard]] std::size_t bytes() const { return bytes_; }

 private:
  bool take_idle(std::size_t wanted);
  bool take_new(std::size_t bytes);

  Handle stream_;
  DeviceAddress address_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace talweg::cuda
