// A fit's JSON, for reports that contain one.
#pragma once

#include "report/json.hpp"
#include "talweg/fit.hpp"

namespace talweg::report {

[[nodiscard]] Json fit_json(const FitResult& result);

}  // namespace talweg::report
