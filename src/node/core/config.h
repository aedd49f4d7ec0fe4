#pragma once

#include <functional>

#include "base/url.h"
#include "wire/node.h"

// The part of a node's settings that its controller may edit. Nothing here names a command.
namespace fleet::node {

inline constexpr uint16_t kPluginPort = 4500;

struct SlotConfig {
  std::string id;
  uint16_t port = 0;
  uint16_t tv_port = 0;
  std::string token;  // Steam's GSLT, which a slot of the node's own making may lack.
  bool operator==(const SlotConfig&) const = default;
};

struct Controller {
  std::string host;
  bool tls = false;
  std::string socket_path{wire::kNodeSocketPath};
  std::string events_path{wire::kNodeEventsPath};

  Url url_of(const std::string& path) const;
  std::string base_url() const;  // What the node's agents dial, when the controller is Discovery.
  bool operator==(const Controller&) const = default;
};

struct DemoUpload {
  std::string url;
  std::string header_name;
  std::string header_value;
  std::optional<int64_t> limit_mbit;
  bool operator==(const DemoUpload&) const = default;
};

struct Config {
  std::vector<SlotConfig> slots;
  std::string pinned_ip;
  Controller controller;
  bool auto_update = false;
  std::optional<int64_t> memory_mb;
  std::optional<DemoUpload> demo_upload;

  const SlotConfig* find(std::string_view slot) const;
  bool operator==(const Config&) const = default;
};

// Slots s1, s2 and so on, each at the start of an equal block of the ports.
std::vector<SlotConfig> even_slots(size_t count, PortRange ports);

// Who wrote an edit. An operator's unknown keys are refused, and an operator's slots need no token.
enum class Author : uint8_t { operator_of_node, controller };

// What `edit` leaves out stays as it is in `config`. An error's code is the protocol's, or empty for invalid_request.
Config read_edit(const Field& edit, Config config, Author author);

using Sha256 = std::function<std::string(std::string_view)>;

Json to_json(const Config& config);                         // With its secrets, as read_edit() reads it.
Json describe(const Config& config, const Sha256& sha256);  // As it is reported.

// A controller's edits are saved with the `local` config that they were made on. An edited key keeps its value until
// the operator changes that key in `local`.
Json to_saved(const Config& edited, const Config& local);
Result<Config> read_saved(std::string_view text, const Config& local);

}  // namespace fleet::node
