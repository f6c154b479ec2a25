// The JSON that every result shares.
#include "report/json.hpp"

#include <nlohmann/json.hpp>

namespace talweg::report {

Json estimate_json(const Estimate& estimate) {
  Json json = {{"value", estimate.value}, {"stderr", estimate.error}};
  if (estimate.interval)
    json["interval"] = Json::array({estimate.interval->lower, estimate.interval->upper});
  if (estimate.role == Role::fixed) json["fixed"] = true;
  if (estimate.role == Role::tied) json["tied"] = true;
  return json;
}

Json warnings_json(std::span<const Warning> warnings) {
  Json list = Json::array();
  for (const auto& [code, parameters, message] : warnings)
    list.push_back({{"code", code}, {"parameters", parameters}, {"message", message}});
  return list;
}

Json result_json(const Result& result) {
  const auto estimates = [](const std::vector<Estimate>& list) {
    // The names are distinct, so appending avoids a search for each.
    Json::object_t named;
    for (const Estimate& estimate : list)
      named.emplace_back(estimate.name, estimate_json(estimate));
    return named;
  };
  return {{"format", 1},
          {"status", to_string(result.status)},
          {"message", result.message},
          {"method", result.method},
          {"objective", result.objective},
          {"iterations", result.iterations},
          {"evaluations", result.evaluations},
          {"parameters", estimates(result.parameters)},
          {"derived", estimates(result.derived)},
          {"warnings", warnings_json(result.warnings)}};
}

std::string dump(const Json& json) {
  std::string text = json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
  // Some terminals obey U+0080 to U+009F, which JSON lets stand.
  for (std::size_t at = text.find('\xC2'); at != text.npos; at = text.find('\xC2', at + 1)) {
    if (static_cast<unsigned char>(text[at + 1]) < 0xA0)
      return json.dump(2, ' ', true, Json::error_handler_t::replace) + "\n";
  }
  return text;
}

}  // namespace talweg::report
