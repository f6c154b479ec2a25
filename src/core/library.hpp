// A shared library that is loaded at run time, so that Talweg starts quickly, and without it.
#pragma once

#include <dlfcn.h>

#include <string>

#include "core/fail.hpp"

namespace talweg {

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

/// Stops with a message if it is not installed.
inline Library required_library(const char* name) {
  Library library = {name};
  if (library.handle == nullptr) fail("this kind of file needs {}, which cannot be loaded", name);
  return library;
}

/// A function that is declared in a library's header, and is looked up when first called.
#define TALWEG_LOADED(library, function)                                             \
  [] {                                                                               \
    static decltype(&(function)) const found = required_library(library)[#function]; \
    return found;                                                                    \
  }()

}  // namespace talweg
