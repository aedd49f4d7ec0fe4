#pragma once

#include "base/text.h"
#include "ctl/commands.h"
#include "ctl/print.h"

namespace fleet::ctl {

// A request's body, put together from flags. Empty ones are left out, and the first mistake is kept.
class Body {
 public:
  Body& text(const std::string& key, const std::string& value);
  Body& number(const std::string& key, std::string_view flag, const std::string& value);
  Body& context(const std::string& value);
  Body& set(const std::string& key, Json value);

  // From NAME=VALUE entries.
  Json pairs(std::string_view flag, const std::vector<std::string>& entries, bool numeric);

  Result<Json> finish() const { return error_ ? Result<Json>(*error_) : json_; }
  Result<Json> post(Client& client, const std::string& path) const {
    return error_ ? *error_ : client.call("POST", path, json_);
  }

 private:
  Json read_number(std::string_view flag, const std::string& value);
  void fail(std::string message);

  Json json_ = Json::object();
  std::optional<Error> error_;
};

inline std::string server_path(const std::string& id) { return "/v1/apps/{app}/servers/" + percent_encode(id); }
inline std::string match_path(const std::string& id) { return "/v1/apps/{app}/matches/" + percent_encode(id); }
inline std::string node_path(const std::string& id) { return "/v1/apps/{app}/nodes/" + percent_encode(id); }

// A command that takes one node.
struct OnNode {
  std::string node;

  virtual ~OnNode() = default;
  virtual void declare(CommandLine& line) { line.argument("NODE", node, "Its id"); }
};

Result<Json> read_json_file(const std::string& name);  // - is stdin.

// Prints the answer whole for --json, and else as `for_people` has it.
Result<> show(const Result<Json>& answer, Output output, const std::function<std::string(const Json&)>& for_people);
inline Result<> show(const Result<Json>& answer, Output output, const std::string& for_people) {
  return show(answer, output, [&](const Json&) { return for_people; });
}

// An outcome, or words for what is still awaited.
using Progress = std::variant<Result<>, std::string>;

// Reads `path` until it is refused or `judge` gives an outcome, and tells each change of the words. Discovery may
// restart meanwhile.
Result<> poll(Client& client, const std::string& path, const std::function<Progress(const Json&)>& judge,
              void (*say)(std::string_view) = tell);

Result<> print_log(Client& client, const std::string& path, bool follow, Output output);

}  // namespace fleet::ctl
