#include "service/api/allocator_messages.h"

#include "base/text.h"
#include "grpc/protobuf.h"
#include "wire/lists.h"

namespace fleet::api {

namespace {

using grpc::Reader;
using grpc::Writer;

// The reader of the JSON has each field's own limit. This one only bounds the work before it.
constexpr size_t kMaxRepeats = wire::kMaxListCapacity;

// These add nothing for a field that is not there, as protobuf's JSON has it.
class JsonOfMessage {
 public:
  explicit JsonOfMessage(const Reader& message) : message_(message) {}

  JsonOfMessage& text(uint32_t field, const char* key) {
    return message_.has(field) ? add(key, message_.text(field)) : *this;
  }
  JsonOfMessage& texts(uint32_t field, const char* key) {
    return message_.has(field) ? add(key, message_.texts(field, kMaxRepeats)) : *this;
  }
  JsonOfMessage& integer(uint32_t field, const char* key) {  // Or an enum.
    const int64_t value = message_.integer(field);
    return value != 0 ? add(key, value) : *this;
  }
  JsonOfMessage& one(uint32_t field, const char* key, Json (*read)(const Reader&)) {
    return message_.has(field) ? add(key, read(message_.message(field))) : *this;
  }
  JsonOfMessage& list(uint32_t field, const char* key, Json (*read)(const Reader&)) {
    return message_.has(field) ? add(key, Json::array_of(message_.messages(field, kMaxRepeats), read)) : *this;
  }
  JsonOfMessage& map(uint32_t field, const char* key, Json (*read)(const Reader&) = nullptr) {  // Of texts, by default.
    wire::ByName<Json> entries;
    for (const Reader& entry : message_.messages(field, kMaxRepeats)) {
      entries[entry.text(1)] = read != nullptr ? read(entry.message(2)) : entry.text(2);
    }
    return entries.empty() ? *this : add(key, entries);
  }

  Json take() { return std::move(json_); }

 private:
  JsonOfMessage& add(const char* key, Json value) {
    json_.add(key, std::move(value));
    return *this;
  }

  const Reader& message_;
  Json json_ = Json::object();
};

Json wrapped_text(const Reader& message) { return message.text(1); }
Json wrapped_integer(const Reader& message) { return message.integer(1); }

Json player_selector(const Reader& message) {
  return JsonOfMessage(message).integer(1, "minAvailable").integer(2, "maxAvailable").take();
}

Json counter_selector(const Reader& message) {
  return JsonOfMessage(message)
      .integer(1, "minCount")
      .integer(2, "maxCount")
      .integer(3, "minAvailable")
      .integer(4, "maxAvailable")
      .take();
}

Json list_selector(const Reader& message) {
  return JsonOfMessage(message).text(1, "containsValue").integer(2, "minAvailable").integer(3, "maxAvailable").take();
}

Json server_selector(const Reader& message) {
  return JsonOfMessage(message)
      .map(1, "matchLabels")
      .integer(2, "gameServerState")
      .one(3, "players", player_selector)
      .map(4, "counters", counter_selector)
      .map(5, "lists", list_selector)
      .take();
}

Json meta_patch(const Reader& message) { return JsonOfMessage(message).map(1, "labels").map(2, "annotations").take(); }

Json allocation_priority(const Reader& message) {
  return JsonOfMessage(message).integer(1, "type").text(2, "key").integer(3, "order").take();
}

Json counter_action(const Reader& message) {
  return JsonOfMessage(message)
      .one(1, "action", wrapped_text)
      .one(2, "amount", wrapped_integer)
      .one(3, "capacity", wrapped_integer)
      .take();
}

Json list_action(const Reader& message) {
  return JsonOfMessage(message)
      .texts(1, "addValues")
      .one(2, "capacity", wrapped_integer)
      .texts(3, "deleteValues")
      .take();
}

Writer text_pair(std::string_view first, std::string_view second) { return Writer().text(1, first).text(2, second); }
Writer wrapped_digits(const Json& digits) { return Writer().integer(1, parse_integer(digits.text()).value_or(0)); }

}  // namespace

Result<Json> read_allocation_request(std::string_view message) {
  std::optional<Error> error;
  const Reader reader(message, error);
  Json request = JsonOfMessage(reader)
                     .text(1, "namespace")
                     .one(3, "requiredGameServerSelector", server_selector)
                     .list(4, "preferredGameServerSelectors", server_selector)
                     .integer(5, "scheduling")
                     .one(6, "metaPatch", meta_patch)
                     .one(7, "metadata", meta_patch)
                     .list(8, "gameServerSelectors", server_selector)
                     .list(9, "priorities", allocation_priority)
                     .map(10, "counters", counter_action)
                     .map(11, "lists", list_action)
                     .take();
  if (error) return *error;
  return request;
}

std::string write_allocation_response(const Json& answer) {
  Writer response;
  response.text(2, answer["gameServerName"].text());
  for (const Json& port : answer["ports"].items()) {
    response.message(3, Writer().text(1, port["name"].text()).integer(2, port["port"].integer()));
  }
  response.text(4, answer["address"].text()).text(5, answer["nodeName"].text()).text(6, answer["source"].text());
  Writer metadata;
  for (const auto& [key, value] : answer["metadata"]["labels"].members()) {
    metadata.message(1, text_pair(key, value.text()));
  }
  for (const auto& [key, value] : answer["metadata"]["annotations"].members()) {
    metadata.message(2, text_pair(key, value.text()));
  }
  response.message(7, metadata);
  for (const Json& one : answer["addresses"].items()) {
    response.message(8, text_pair(one["type"].text(), one["address"].text()));
  }
  for (const auto& [name, one] : answer["counters"].members()) {
    const Writer counter =
        Writer().message(1, wrapped_digits(one["count"])).message(2, wrapped_digits(one["capacity"]));
    response.message(9, Writer().text(1, name).message(2, counter));
  }
  for (const auto& [name, one] : answer["lists"].members()) {
    Writer list;
    for (const Json& value : one["values"].items()) list.text(1, value.text());
    response.message(10, Writer().text(1, name).message(2, list.message(2, wrapped_digits(one["capacity"]))));
  }
  return response.bytes();
}

}  // namespace fleet::api
