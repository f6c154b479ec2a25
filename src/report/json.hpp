// The JSON that every result shares. Include <nlohmann/json.hpp> to add to it.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "talweg/result.hpp"

namespace talweg::report {

using Json = nlohmann::ordered_json;

/// {"value", "stderr"}, and "interval" if it has one.
[[nodiscard]] Json estimate_json(const Estimate& estimate);

/// The format number, verdict, objective, counts, parameters, derived quantities and warnings.
[[nodiscard]] Json result_json(const Result& result);

/// Every digit is kept, what is not finite is null, and bytes that are not UTF-8 are replaced.
[[nodiscard]] std::string dump(const Json& json);

}  // namespace talweg::report
