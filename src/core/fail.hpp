// Refusing bad input.
#pragma once

#include <fmt/format.h>

#include <utility>

#include "talweg/error.hpp"

namespace talweg {

/// Throws InputError. The message starts in lower case and names the cause and the place.
template <class... Arguments>
[[noreturn]] void fail(fmt::format_string<Arguments...> message, Arguments&&... arguments) {
  throw InputError(fmt::format(message, std::forward<Arguments>(arguments)...));
}

}  // namespace talweg
