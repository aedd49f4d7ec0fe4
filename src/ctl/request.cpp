#include "ctl/request.h"

#include <thread>

#include "config/config_file.h"
#include "io/fd.h"

namespace fleet::ctl {

void Body::fail(std::string message) {
  if (!error_) error_ = usage(std::move(message));
}

Body& Body::set(const std::string& key, Json value) {
  json_.set(key, std::move(value));
  return *this;
}

Body& Body::text(const std::string& key, const std::string& value) { return value.empty() ? *this : set(key, value); }

Json Body::read_number(std::string_view flag, const std::string& value) {
  const auto number = parse_integer(value);
  if (!number) fail(cat(flag, ": \"", value, "\" is not a whole number"));
  return number;
}

Body& Body::number(const std::string& key, std::string_view flag, const std::string& value) {
  return value.empty() ? *this : set(key, read_number(flag, value));
}

Body& Body::context(const std::string& value) {
  if (value.empty()) return *this;
  // Checked in place, but sent as it was typed, so that 64-bit ids and key order survive.
  const auto parsed = Json::parse(value, Json::kMaxDepth, {""});
  if (!parsed) {
    fail(cat("--context is not valid JSON: ", parsed.error().message, R"(. Try --context '{"map": "dust"}')"));
  }
  return set("context", RawJson{value});
}

Json Body::pairs(std::string_view flag, const std::vector<std::string>& entries, bool numeric) {
  Json object = Json::object();
  for (const std::string& entry : entries) {
    const size_t equals = entry.find('=');
    if (equals == std::string::npos) fail(cat(flag, " ", entry, ": write NAME=VALUE"));
    const std::string value = entry.substr(equals + 1);
    object.set(entry.substr(0, equals), numeric ? read_number(flag, value) : Json(value));
  }
  return object;
}

Result<Json> read_json_file(const std::string& name) {
  const auto text = io::read_argument(name);
  if (!text) return usage(text.error().message);
  auto file = config::parse_file(*text);
  return file ? file : usage(cat(name, ": ", file.error().message));
}

Result<> show(const Result<Json>& answer, Output output, const std::function<std::string(const Json&)>& for_people) {
  if (!answer) return answer.error();
  print_warnings(*answer);
  print(output.json ? answer->dump() + "\n" : for_people(*answer));
  return {};
}

Result<> poll(Client& client, const std::string& path, const std::function<Progress(const Json&)>& judge,
              void (*say)(std::string_view)) {
  constexpr Millis kPeriod = 250ms;
  constexpr int kMostMisses = 60s / kPeriod;
  std::string told;
  for (int misses = 0;; std::this_thread::sleep_for(kPeriod)) {
    const Result<Json> answer = client.call("GET", path);
    const bool is_away =
        !answer && (answer.error().code == "unreachable" || answer.error().code == "store_unavailable");
    misses = is_away ? misses + 1 : 0;
    if (!answer && (!is_away || misses >= kMostMisses)) return answer.error();
    const Progress progress = answer ? judge(*answer) : "waiting for Discovery";
    if (const auto* outcome = std::get_if<Result<>>(&progress)) return *outcome;
    const auto& words = std::get<std::string>(progress);
    if (words != told) say(words);
    told = words;
  }
}

Result<> print_log(Client& client, const std::string& path, bool follow, Output output) {
  return client.read_lines(path + (follow ? "&follow=true" : ""), [&](const Json& line) {
    print(output.json
              ? line.dump() + "\n"
              : clean_lines(cat(line["level"].is_null() ? "" : line["level"].text() + ": ", line["line"].text())));
  });
}

}  // namespace fleet::ctl
