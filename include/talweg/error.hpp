// The one exception that Talweg throws.
#pragma once

#include <stdexcept>

namespace talweg {

/// Input that cannot be used: a file, a formula or an option. The message names the cause and
/// place. A solver that fails does not throw; it returns a status and the best point that it saw.
class InputError : public std::invalid_argument {
 public:
  using std::invalid_argument::invalid_argument;
};

}  // namespace talweg
