// The pool of the card's memory.
#include "cuda/lease.hpp"

#include <algorithm>
#include <bit>
#include <condition_variable>
#include <mutex>
#include <tuple>
#include <utility>
#include <vector>

#include "core/fail.hpp"

namespace talweg::cuda {
namespace {

struct Pool {
  std::mutex mutex;
  std::condition_variable returned;
  std::vector<std::pair<DeviceAddress, std::size_t>> idle;
  std::size_t lent = 0;
};

// Never destroyed: a child of fork would wait at its exit for the threads that it did not inherit.
Pool& pool() {
  static Pool* const only = new Pool;
  return *only;
}

}  // namespace

// Freeing memory stalls every stream, so sizes are rounded up to make that rare.
Lease::Lease(std::size_t wanted, std::size_t least, Handle stream) : stream_(stream) {
  std::unique_lock lock(pool().mutex);
  std::size_t bytes = std::bit_ceil(wanted);
  while (!take_idle(wanted) && !take_new(bytes)) {
    if (pool().lent > 0) {
      pool().returned.wait(lock);
    } else if (bytes > least) {
      bytes = std::max(bytes / 2, least);
    } else {
      fail("the GPU's memory is full: one fit needs {} bytes. Free some, or fit on the CPU", least);
    }
  }
  ++pool().lent;
}

Lease::~Lease() {
  drain(stream_);
  const std::scoped_lock lock(pool().mutex);
  pool().idle.emplace_back(address_, bytes_);
  --pool().lent;
  pool().returned.notify_all();
}

// Frees what it finds too small.
bool Lease::take_idle(std::size_t wanted) {
  while (!pool().idle.empty()) {
    std::tie(address_, bytes_) = pool().idle.back();
    pool().idle.pop_back();
    if (bytes_ >= wanted) return true;
    release(address_);
  }
  return false;
}

bool Lease::take_new(std::size_t bytes) {
  address_ = allocate(bytes);
  bytes_ = bytes;
  return address_ != 0;
}

}  // namespace talweg::cuda
