// A shared library that is loaded at run time, so that Talweg starts on machines without it.
#pragma once

#include <dlfcn.h>

#include <string>

#include "core/fail.hpp"

namespace talweg::cuda {

/// It is never unloaded.
struct Library {
  std::string name;
  /// Null if it was not found.
  void* handle = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);

  struct Symbol {
    void* address;

    template <class Function>
    operator Function*() const {
      return reinterpret_cast<Function*>(address);
    }
  };

  /// Initializes a pointer to a function.
  [[nodiscard]] Symbol operator[](const char* symbol) const {
    void* address = dlsym(handle, symbol);
    if (address == nullptr) fail("{} is too old: it lacks {}", name, symbol);
    return {address};
  }
};

}  // namespace talweg::cuda
