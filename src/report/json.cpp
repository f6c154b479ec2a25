// The JSON that every result shares.
#include "report/json.hpp"

#include <nlohmann/json.hpp>

#include "core/fail.hpp"

namespace talweg::report {
namespace {

// Copying JSON is recursive, so its depth must be limited before it is parsed.
void refuse_deep_nesting(std::string_view text) {
  constexpr int deepest = 64;
  int depth = 0;
  bool quoted = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '\\') ++at;
    if (c == '"') quoted = !quoted;
    if (!quoted) depth += c == '[' || c == '{' ? 1 : c == ']' || c == '}' ? -1 : 0;
    if (depth > deepest) fail("it is nested over {} deep", deepest);
  }
}

void restore_unread(const Json& stored, const Json& as_loaded, Json& now) {
  if (now == as_loaded) {
    now = stored;
  } else if (stored.is_object() && as_loaded.is_object() && now.is_object()) {
    for (const auto& [key, value] : stored.items()) {
      if (!as_loaded.contains(key)) {
        if (!now.contains(key)) now[key] = value;
      } else if (now.contains(key)) {
        restore_unread(value, as_loaded[key], now[key]);
      }
    }
  }
}

}  // namespace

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

void add_profiles(std::span<const Profile> profiles, Json& json) {
  for (const auto& [name, values, objective, threshold] : profiles) {
    json["profiles"][name] = {
        {"values", values}, {"objective", objective}, {"threshold", threshold}};
  }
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

void read_or_refuse(std::string_view text, std::string_view source,
                    const std::function<void()>& read) {
  const auto refuse = [&](std::string_view cause) {
    return InputError(fmt::format("{} cannot be used as a saved result (the output of --json): {}",
                                  source, cause));
  };
  try {
    refuse_deep_nesting(text);
    read();
  } catch (const Json::exception& error) {
    const std::string_view what = error.what();
    throw refuse(what.substr(what.find("] ") + 2, 200));
  } catch (const InputError& error) {
    throw refuse(error.what());
  }
}

double number_or(const Json& json, double otherwise) {
  return json.is_null() ? otherwise : json.get<double>();
}

Status status_named(const std::string& name) {
  for (int code = 0; code <= static_cast<int>(Status::interrupted); ++code) {
    if (to_string(static_cast<Status>(code)) == name) return static_cast<Status>(code);
  }
  fail("there is no status '{}'", name);
}

Estimate read_estimate(const std::string& name, const Json& json, Role usual) {
  Estimate estimate{name, number_or(json.at("value")), number_or(json.at("stderr"))};
  estimate.role = json.contains("fixed") ? Role::fixed : json.contains("tied") ? Role::tied : usual;
  if (json.contains("interval")) {
    estimate.interval = {number_or(json["interval"].at(0), -infinity),
                         number_or(json["interval"].at(1), infinity)};
  }
  return estimate;
}

void read_result(const Json& json, Result& result) {
  if (json.at("format") != 1)
    fail("its format is {}, and this version reads format 1", json["format"].dump());
  result.status = status_named(json.at("status"));
  result.message = json.at("message");
  result.method = json.at("method");
  result.objective = number_or(json.at("objective"));
  result.iterations = json.at("iterations");
  result.evaluations = json.at("evaluations");
  for (const auto& [name, each] : json.at("parameters").get_ref<const Json::object_t&>())
    result.parameters.push_back(read_estimate(name, each, Role::free));
  for (const auto& [name, each] : json.at("derived").get_ref<const Json::object_t&>())
    result.derived.push_back(read_estimate(name, each, Role::derived));
  for (const Json& warning : json.at("warnings"))
    result.warnings.push_back(
        {warning.at("code"), warning.at("parameters"), warning.at("message")});
}

std::shared_ptr<const std::string> text_to_keep(std::string_view text) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  return std::make_shared<const std::string>(text);
}

std::string with_changes(const std::string& stored, const std::string& as_loaded,
                         const std::string& now) {
  if (now == as_loaded) return stored;
  Json changed = Json::parse(now);
  restore_unread(Json::parse(stored), Json::parse(as_loaded), changed);
  return dump(changed);
}

}  // namespace talweg::report
