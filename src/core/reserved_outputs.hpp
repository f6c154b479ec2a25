// The files that a run is going to write. Naming them before any work is done refuses a clash or
// an unwritable place at once, and keeps each of them from being one of the run's inputs.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace talweg {

/// `role` names the output in messages, as "--out maps.csv". Call it before any thread reads.
void reserve_output(const std::string& path, const std::string& role);

/// Refuses an input, however it was named, that a reserved output would replace or add to.
void require_not_reserved(int descriptor, std::string_view name);

/// The reserved outputs that existed already, and have not been replaced.
[[nodiscard]] std::vector<std::string> outputs_not_replaced();

}  // namespace talweg
