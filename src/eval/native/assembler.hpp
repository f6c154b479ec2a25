// A listing as machine code for x86-64, in pages that are never writable and executable at once.
#pragma once

#include <memory>

#include "eval/native.hpp"
#include "eval/native/listing.hpp"

namespace talweg::native {

/// Owns the pages, and whatever the code reads.
struct Assembled {
  virtual ~Assembled() = default;

  NativeCode entry = nullptr;
};

/// Null on another processor, or where the system refuses executable memory.
[[nodiscard]] std::unique_ptr<Assembled> assemble(const Listing& listing);

}  // namespace talweg::native
