// The JSON that every result shares. Include <nlohmann/json.hpp> to add to it.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <span>
#include <string>

#include "talweg/result.hpp"

namespace talweg::report {

using Json = nlohmann::ordered_json;

/// {"value", "stderr"}, and "interval" if it has one.
[[nodiscard]] Json estimate_json(const Estimate& estimate);

[[nodiscard]] Json warnings_json(std::span<const Warning> warnings);

/// The format number, verdict, objective, counts, parameters, derived quantities and warnings.
[[nodiscard]] Json result_json(const Result& result);

/// An object with a value for each name, as far as both go. The names must be distinct.
template <class Values, class Made = Json>
[[nodiscard]] Made by_name(std::span<const std::string> names, const Values& values) {
  typename Made::object_t object;
  for (std::size_t i = 0; i < names.size() && i < values.size(); ++i)
    object.emplace_back(names[i], values[i]);
  return object;
}

/// Every digit is kept, what is not finite is null, and bytes that are not UTF-8 are replaced.
[[nodiscard]] std::string dump(const Json& json);

}  // namespace talweg::report
