#include "node/core/config.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "node/core/addresses.h"

namespace fleet::node {

namespace {

constexpr int kSavedFormat = 1;
constexpr size_t kHintLength = 10;
constexpr auto kOwnHeaders = std::to_array<std::string_view>(
    {"host", "content-type", "content-length", "transfer-encoding", "connection", "keep-alive", "upgrade", "expect",
     "te", "trailer", "ankor-protocol", "ankor-file-name", "ankor-match-id", "ankor-allocation-id"});

// True also for a key whose value is null, which in an edit clears the setting.
bool has_key(const Field& object, std::string_view key) {
  return std::ranges::count(object.json().members(), key, &Json::Member::key) > 0;
}

void check_keys(const Field& object, Author author, std::initializer_list<std::string_view> keys) {
  if (author == Author::operator_of_node) object.allow_only(keys);
}

std::string read_token(const Field& field, const SlotConfig* before, Author author) {
  if (field) {
    if (!is_word(field.json().text(), "", kHintLength, 64)) field.fail("must be 10 to 64 letters and digits");
    return field.json().text();
  }
  if (before == nullptr && author == Author::controller) field.fail("is required of a new slot", "slot_token_required");
  return before != nullptr ? before->token : "";
}

std::vector<SlotConfig> read_slots(const Field& list, const Config& before, Author author) {
  std::set<int64_t> ports;
  const auto read_port = [&](const Field& field) {
    const int64_t port = field.integer(1, UINT16_MAX);
    if (port == kPluginPort) field.fail("cannot be 4500, which the protocol reserves");
    if (!ports.insert(port).second) field.fail("is another port's number too");
    return static_cast<uint16_t>(port);
  };
  std::vector<SlotConfig> slots;
  for (const Field& field : list.items(author == Author::controller ? wire::kMaxAnkorSlots : wire::kMaxSlots)) {
    check_keys(field, author, {"id", "port", "tv_port", "gslt"});
    SlotConfig slot{wire::read_slot_id(field["id"]), read_port(field["port"]), read_port(field["tv_port"])};
    if (std::ranges::count(slots, slot.id, &SlotConfig::id) > 0) field["id"].fail("is another slot's too");
    slot.token = read_token(field["gslt"], before.find(slot.id), author);
    if (!slot.token.empty() && std::ranges::count(slots, slot.token, &SlotConfig::token) > 0) {
      field["gslt"].fail("is another slot's too");
    }
    slots.push_back(std::move(slot));
  }
  return slots;
}

void read_path(const Field& field, std::string& path) {
  if (!field) return;
  path = field.json().text();
  if (!is_controller_path(path)) {
    field.fail("must be a URL's path, from /, without a query, and with % only in escapes");
  }
}

void read_controller(const Field& field, Controller& controller, Author author) {
  check_keys(field, author, {"host", "tls", "socket_path", "events_path"});
  if (const Field host = field["host"]) {
    controller.host = host.json().text();
    if (!is_word(controller.host, ".-_:[]", 1, 260) || !parse_url("http://" + controller.host) ||
        (author == Author::controller && !is_host(controller.host))) {
      host.fail("must be HOST or HOST:PORT, without a scheme or path");
    }
  }
  controller.tls = field["tls"].boolean_or(controller.tls);
  read_path(field["socket_path"], controller.socket_path);
  read_path(field["events_path"], controller.events_path);
}

DemoUpload read_demo_upload(const Field& field, const DemoUpload& before, Author author) {
  check_keys(field, author, {"url", "header", "limit_mbit"});
  DemoUpload upload{.url = field["url"].text(1, 255), .limit_mbit = field["limit_mbit"].optional_integer(1, 10'000)};
  if (const auto url = parse_demo_url(upload.url); !url) {
    field["url"].fail(url.error().message);
  } else if (author == Author::controller && !is_host(url->server.str())) {
    field["url"].fail("must have a host's name or address");
  }
  // The protocol counts in UTF-16.
  if (printable_in_units(upload.url, Colours::remove, 255) != upload.url) {
    field["url"].fail("must be printable text of at most 255 characters");
  }
  const Field header = field["header"];
  if (!header) return upload;

  check_keys(header, author, {"name", "value"});
  upload.header_name = header["name"].json().text();
  if (!is_word(upload.header_name, "-", 1, 64)) header["name"].fail("must be 1 to 64 characters from A-Z a-z 0-9 -");
  if (std::ranges::count(kOwnHeaders, lower(upload.header_name)) > 0) header["name"].fail("is one that the node sets");
  upload.header_value = header["value"].text_or(before.header_value, 0, 1024);
  if (!header["value"] && lower(before.header_name) != lower(upload.header_name)) {
    header["value"].fail("is required of a new header", "demo_header_value_required");
  }
  if (upload.header_value.find_first_of(std::string_view("\r\n\0", 3)) != std::string::npos) {
    header["value"].fail("must be one line");
  }
  return upload;
}

// If `sha256` is given, secrets are written as hints and hashes.
Json write_config(const Config& config, const Sha256& sha256) {
  const auto write_slot = [&](const SlotConfig& slot) {
    Json written{{"id", slot.id}, {"port", slot.port}, {"tv_port", slot.tv_port}};
    if (!sha256) return written.add("gslt", Json::or_null(slot.token));
    const std::string padded = std::string(kHintLength, '0') + slot.token;
    return written.add("gslt_hint", padded.substr(padded.size() - kHintLength));
  };
  const auto write_upload = [&](const DemoUpload& upload) {
    Json header{{"name", upload.header_name}};
    if (sha256) {
      header.add("value_sha256", sha256(upload.header_value));
    } else {
      header.add("value", upload.header_value);
    }
    return Json{{"url", upload.url},
                {"header", upload.header_name.empty() ? Json() : header},
                {"limit_mbit", upload.limit_mbit}};
  };
  const Controller& controller = config.controller;
  return {{"slots", Json::array_of(config.slots, write_slot)},
          {"pinned_ip", Json::or_null(config.pinned_ip)},
          {"controller",
           {{"host", controller.host},
            {"tls", controller.tls},
            {"socket_path", controller.socket_path},
            {"events_path", controller.events_path}}},
          {"auto_update", config.auto_update},
          {"memory_mb", config.memory_mb},
          {"demo_upload", config.demo_upload ? write_upload(*config.demo_upload) : Json()}};
}

}  // namespace

Url Controller::url_of(const std::string& path) const {
  return *parse_url(cat(tls ? "https://" : "http://", host, path));
}

std::string Controller::base_url() const {
  const size_t prefix =
      socket_path.ends_with(wire::kNodeSocketPath) ? socket_path.size() - wire::kNodeSocketPath.size() : 0;
  return url_of("").origin() + socket_path.substr(0, prefix);
}

const SlotConfig* Config::find(std::string_view slot) const {
  const auto found = std::ranges::find(slots, slot, &SlotConfig::id);
  return found == slots.end() ? nullptr : &*found;
}

std::vector<SlotConfig> even_slots(size_t count, PortRange ports) {
  std::vector<SlotConfig> slots;
  for (size_t index = 0; index < count; ++index) {
    const auto port = static_cast<uint16_t>(ports.first + (index * (ports.size() / count)));
    slots.push_back({cat("s", index + 1), port, static_cast<uint16_t>(port + 1)});
  }
  return slots;
}

Config read_edit(const Field& edit, Config config, Author author) {
  if (const Field slots = edit["slots"]) config.slots = read_slots(slots, config, author);
  if (const Field address = edit["pinned_ip"]; has_key(edit, "pinned_ip")) {
    config.pinned_ip = address.json().text();
    if (address && !is_ipv4(config.pinned_ip)) address.fail("must be an IPv4 address, or null");
  }
  read_controller(edit["controller"], config.controller, author);
  config.auto_update = edit["auto_update"].boolean_or(config.auto_update);
  if (has_key(edit, "memory_mb")) config.memory_mb = edit["memory_mb"].optional_integer(1024, 65'536);
  if (const Field upload = edit["demo_upload"]) {
    config.demo_upload = read_demo_upload(upload, config.demo_upload.value_or(DemoUpload()), author);
  } else if (has_key(edit, "demo_upload")) {
    config.demo_upload.reset();
  }
  return config;
}

Json to_json(const Config& config) { return write_config(config, nullptr); }
Json describe(const Config& config, const Sha256& sha256) { return write_config(config, sha256); }

Json to_saved(const Config& edited, const Config& local) {
  return {{"format", kSavedFormat}, {"edited", to_json(edited)}, {"local", to_json(local)}};
}

Result<Config> read_saved(std::string_view text, const Config& local) {
  const auto saved = Json::parse_envelope(text);
  if (!saved) return saved.error();
  if ((*saved)["format"].integer() > kSavedFormat) return Error{"a later release has written it"};
  const Json now = to_json(local);
  Json merged = now;
  for (const auto& [key, value] : now.members()) {
    if ((*saved)["local"][key] == value) merged.set(key, (*saved)["edited"][key]);
  }
  if ((*saved)["format"] != kSavedFormat || merged["controller"]["host"].text().empty()) {
    return Error{"it is not a node's settings"};
  }
  // Release 0.1.0 saved paths with a % that begins no escape.
  for (const char* key : {"socket_path", "events_path"}) {
    merged.at("controller").set(key, with_stray_percents_escaped(merged["controller"][key].text()));
  }
  return read_json(merged, [](const Field& top) { return read_edit(top, {}, Author::operator_of_node); });
}

}  // namespace fleet::node
