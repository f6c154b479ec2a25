// Recognising files that cannot be read, so that the message can say what to do.
#pragma once

#include "io/input.hpp"

namespace talweg::io {

/// Throws if the input is empty, or is not plain text of a kind that can hold a table.
void require_plain_text(Input& input);

}  // namespace talweg::io
