// The JSON that every result shares. Include <nlohmann/json.hpp> to add to it.
#pragma once

#include <functional>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <span>
#include <string>
#include <string_view>

#include "talweg/fit_result.hpp"

namespace talweg::report {

using Json = nlohmann::ordered_json;

/// {"value", "stderr"}, and "interval" if it has one.
[[nodiscard]] Json estimate_json(const Estimate& estimate);

[[nodiscard]] Json warnings_json(std::span<const Warning> warnings);

/// The format number, verdict, objective, counts, parameters, derived quantities and warnings.
[[nodiscard]] Json result_json(const Result& result);

/// Under "profiles", if there are any.
void add_profiles(std::span<const Profile> profiles, Json& json);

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

/// Runs `read`, which may parse `text`, and turns every complaint into one that names the source.
void read_or_refuse(std::string_view text, std::string_view source,
                    const std::function<void()>& read);

[[nodiscard]] double number_or(const Json& json, double otherwise = unknown);
[[nodiscard]] Status status_named(const std::string& name);
[[nodiscard]] Estimate read_estimate(const std::string& name, const Json& json, Role usual);
/// Reads back what `result_json` wrote.
void read_result(const Json& json, Result& result);

/// A copy of a saved result's text, for its `loaded_json`.
[[nodiscard]] std::shared_ptr<const std::string> text_to_keep(std::string_view text);

/// The text for a loaded result: `stored`, with whatever was changed since. That shows between the
/// texts that this version writes for it `as_loaded` and `now`.
[[nodiscard]] std::string with_changes(const std::string& stored, const std::string& as_loaded,
                                       const std::string& now);

}  // namespace talweg::report
