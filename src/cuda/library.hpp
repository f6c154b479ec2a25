// A shared library that is loaded at run time, so that Talweg starts on machines without it.
#pragma once

#include <dlfcn.h>

#include <string>

#include "core/fail.hpp"

namespace talweg::cuda {

/// It is never unloaded.
class Library {
 public:
  explicit Library(const std::string& name)
      : name_(name), handle_(dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL)) {}

  [[nodiscard]] bool found() const { return handle_ != nullptr; }

  template <class Function>
  void bind(Function*& function, const char* symbol) const {
    function = reinterpret_cast<Function*>(dlsym(handle_, symbol));
    if (function == nullptr) fail("{} is too old: it lacks {}", name_, symbol);
  }

 private:
  std::string name_;
  void* handle_;
};

}  // namespace talweg::cuda
