// JCAMP-DX, the IUPAC format for spectra.
#pragma once

#include <memory>

#include "io/row_source.hpp"

namespace talweg::io {

/// Looks at the first bytes without consuming them.
[[nodiscard]] bool is_jcamp(Input& input);

/// Decodes the whole spectrum, and verifies it against the checks that the file carries.
[[nodiscard]] std::unique_ptr<RowSource> open_jcamp(Input input, const ReadOptions& options);

}  // namespace talweg::io
