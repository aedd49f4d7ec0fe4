#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/ids.h"
#include "base/result.h"
#include "base/time.h"

namespace fleet {

// Valid JSON that is passed on exactly as it was written: key order, 64-bit ids and all. Empty means null.
struct RawJson {
  std::string text;
  bool operator==(const RawJson&) const = default;
};

// A template, so that it can be named before Json is complete.
template <typename Value>
struct KeyAnd {
  // Mutable, so that nested braces are moved out of their initializer_list instead of copied at every level.
  mutable std::string key;
  mutable Value value;
  bool operator==(const KeyAnd&) const = default;
};

// A JSON value. Objects keep their keys in order, and have each once. This is the only JSON reader and the only JSON
// writer.
class Json {
 public:
  using Member = KeyAnd<Json>;
  using Array = std::vector<Json>;
  using Object = std::vector<Member>;

  // What users send may nest this deep. Our own frames and records wrap it, and so get more.
  static constexpr int kMaxDepth = 64;
  static constexpr int kMaxEnvelopeDepth = 80;

  // Where objects are validated and then kept as RawJson: keys joined by dots, as "ticket.context". A path passes
  // through lists, and "" is the top.
  using RawPaths = std::initializer_list<std::string_view>;
  // For what users send. It refuses a key that is given twice, since two readers may disagree on which one counts.
  static Result<Json> parse(std::string_view text, int max_depth = kMaxDepth, RawPaths raw = {});
  // For frames, records and what was kept raw, where a refusal would lose the rest. Of equal keys it keeps the last.
  static Result<Json> parse_envelope(std::string_view text, RawPaths raw = {}, int max_depth = kMaxEnvelopeDepth);

  Json() = default;
  Json(std::nullptr_t) {}
  template <std::same_as<bool> Bool>
  Json(Bool value) : value_(value) {}
  template <std::integral Number>
    requires(!std::same_as<Number, bool>)
  Json(Number value) : value_(static_cast<int64_t>(value)) {}
  Json(double value) : value_(value) {}
  Json(const char* value) : value_(std::string(value)) {}
  Json(std::string_view value) : value_(std::string(value)) {}
  Json(std::string value) : value_(std::move(value)) {}
  Json(Time value) : value_(epoch_ms(value)) {}
  Json(RawJson value);
  Json(Array value);
  Json(Object value);
  Json(std::initializer_list<Member> members);
  template <typename Kind>
  Json(const Id<Kind>& id) : value_(id.str()) {}
  template <typename T>
  Json(const std::optional<T>& value) : Json(value ? Json(*value) : Json()) {}
  template <typename T>
  Json(const std::vector<T>& items) : Json(Array(items.begin(), items.end())) {}
  template <typename T, typename Less>
  Json(const std::map<std::string, T, Less>& members) : Json(object()) {
    for (const auto& [key, value] : members) add(key, value);
  }

  // Out of line: they are large, and used everywhere.
  Json(const Json& other);
  Json(Json&& other) noexcept;
  Json& operator=(const Json& other);
  Json& operator=(Json&& other) noexcept;
  ~Json();

  static Json object();
  static Json array();
  static Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

  template <typename Range, typename Convert>
  static Json array_of(const Range& range, Convert convert) {
    Array items;
    for (const auto& item : range) items.push_back(convert(item));
    return items;
  }

  template <typename T>
  const T* as() const {
    return std::get_if<T>(&value_);
  }
  bool is_null() const { return value_.index() == 0; }
  std::optional<double> number() const;

  // Lenient readers, for documents that we wrote: the wrong type reads as null, "", 0, false or empty.
  const Json& operator[](std::string_view key) const;
  const std::string& text() const;
  int64_t integer() const;
  bool is_true() const;
  const Array& items() const;
  const Object& members() const;
  const Json& find(std::string_view key, std::string_view text) const;  // The first item that has that there.

  // To these, null is an empty object or list.
  Json& at(std::string_view key);          // The member, which is added as null if need be.
  Json& add(std::string key, Json value);  // For a key that is not there yet.
  Json& set(std::string_view key, Json value);
  Json& merge(const Json& other);  // Sets each of its members.
  Json& push(Json item);
  Json without(std::string_view key) const;
  Json with_sorted_keys() const;  // At every depth.

  // One line of ASCII (but for RawJson): Unity decodes each piece of a stream by itself, and would split a character.
  std::string dump() const;
  std::string pretty() const;

  bool operator==(const Json& other) const;

 private:
  void write(std::string& out, int indent) const;

  std::variant<std::monostate, bool, int64_t, double, std::string, RawJson, Array, Object> value_;
};

}  // namespace fleet
