#include "process/launch_folder.h"

#include <tuple>

#include <unistd.h>

#include "base/text.h"
#include "io/fd.h"

namespace fleet::process {

void LaunchFolder::ask_to_leave() const { std::ignore = io::replace_file(path_ + "/leave", ""); }
bool LaunchFolder::is_asked_to_leave() const { return access((path_ + "/leave").c_str(), F_OK) == 0; }

void LaunchFolder::write_exit(int status) const { std::ignore = io::replace_file(path_ + "/exit", cat(status)); }

std::optional<int> LaunchFolder::exit() const {
  const auto text = io::read_file(path_ + "/exit");
  const auto status = text ? parse_integer(*text) : std::nullopt;
  return status ? std::optional(static_cast<int>(*status)) : std::nullopt;
}

std::optional<std::pair<std::string, std::string>> LaunchFolder::read_pair(const char* file) const {
  const auto text = io::read_file(cat(path_, "/", file));
  const size_t space = text ? text->find(' ') : std::string::npos;
  if (space == std::string::npos) return std::nullopt;
  return std::pair(text->substr(0, space), text->substr(space + 1));
}

void LaunchFolder::write_game_end(const GameEnd& end) const {
  std::ignore = io::replace_file(path_ + "/game-end", cat(end.reason, " ", end.code ? cat(*end.code) : ""));
}

std::optional<LaunchFolder::GameEnd> LaunchFolder::game_end() const {
  const auto words = read_pair("game-end");
  if (!words) return std::nullopt;
  const auto code = parse_integer(words->second);
  return GameEnd{words->first, code ? std::optional(static_cast<int>(*code)) : std::nullopt};
}

void LaunchFolder::write_node_endpoint(const NodeEndpoint& node_endpoint) const {
  std::ignore = io::replace_file(path_ + "/door", cat(node_endpoint.port, " ", node_endpoint.key));
}

std::optional<LaunchFolder::NodeEndpoint> LaunchFolder::node_endpoint() const {
  const auto words = read_pair("door");
  if (!words) return std::nullopt;
  return NodeEndpoint{static_cast<uint16_t>(parse_integer(words->first).value_or(0)), words->second};
}

}  // namespace fleet::process
