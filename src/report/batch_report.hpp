// A batch's result as a file, with a row or a record for each fit.
#pragma once

#include <string>

#include "talweg/batch.hpp"

namespace talweg::report {

/// An array of records in the shape of the fits if the name ends in .npy, and otherwise CSV.
void write_maps(const std::string& path, const BatchResult& result);

}  // namespace talweg::report
