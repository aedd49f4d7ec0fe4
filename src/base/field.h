#pragma once

#include <array>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/json.h"

namespace fleet {

using Warnings = std::vector<std::string>;
inline constexpr size_t kMaxWarnings = 16;

// Notes which keys a reader asks for, so that a caller can be told of those that did nothing.
class AskedKeys {
 public:
  void add(const Json& object, const std::string& path, std::string_view key);

  // For our own API, where every key must have been asked for.
  Result<> refuse_others() const;
  // For another's API, which ignores what it does not know. A near miss of a key that is absent is refused all the
  // same, since its sender relies on it.
  Result<> refuse_near_misses(Warnings& of_the_rest) const;

 private:
  struct Object {
    const Json* json;
    std::vector<std::string> keys;
  };
  struct Other {
    std::string complaint;
    bool is_near_miss;
  };

  std::vector<Other> others() const;

  std::map<std::string, Object> by_path_;
};

// A place in a document that someone else wrote. Reading it checks it: a bad value records an error that names the
// place, and yields a harmless one, so that a reader runs straight through and looks for the first error at the end.
// Null counts as absent.
class Field {
 public:
  Field(const Json& value, std::optional<Error>& error, std::string path = "", AskedKeys* asked = nullptr)
      : value_(&value), error_(&error), path_(std::move(path)), asked_(asked) {}

  explicit operator bool() const { return !value_->is_null(); }
  const Json& json() const { return *value_; }

  Field operator[](std::string_view key) const;
  // The same, but "", 0, [] and {} count as absent too, since game engines write those for what is unset.
  Field unless_empty(std::string_view key) const;
  std::vector<Field> items(size_t max_count) const;
  std::vector<std::pair<std::string, Field>> members(size_t max_count, size_t max_key_length) const;

  // These require the value.
  bool boolean() const;
  int64_t integer(int64_t min, int64_t max) const;
  double number() const;
  std::string text(size_t min_length, size_t max_length) const;  // In characters.
  Time time() const { return Time(Millis(integer(0, kLatestMs))); }
  template <typename IdType>
  IdType id() const {
    return IdType(text(1, kMaxIdLength));
  }
  // For an enum whose values count through `names`.
  template <typename Enum, size_t N>
  Enum choice(const std::array<std::string_view, N>& names) const {
    return static_cast<Enum>(index_in(names));
  }

  // These allow it to be absent.
  bool boolean_or(bool fallback) const { return *this ? boolean() : fallback; }
  int64_t integer_or(int64_t fallback, int64_t min, int64_t max) const { return *this ? integer(min, max) : fallback; }
  std::optional<int64_t> optional_integer(int64_t min, int64_t max) const;
  std::optional<int64_t> proto_integer() const;  // Protobuf's JSON may give a 64-bit number as a string.
  std::string text_or(std::string_view fallback, size_t min_length, size_t max_length) const;
  std::vector<std::string> texts(size_t max_count, size_t max_length) const;
  RawJson context(size_t max_bytes) const;

  // Refuses any other key, suggesting the nearest known one.
  void allow_only(std::span<const std::string_view> keys) const;
  void allow_only(std::initializer_list<std::string_view> keys) const { allow_only({keys.begin(), keys.size()}); }

  // Records "<path> <problem>", unless an error is recorded already.
  void fail(std::string_view problem, ErrorCode code = {}) const;

 private:
  static constexpr int64_t kLatestMs = int64_t{1} << 50;

  const Json::Object& object() const;
  Field child(const Json& value, std::string_view key) const;
  size_t index_in(std::span<const std::string_view> names) const;

  const Json* value_;
  std::optional<Error>* error_;
  std::string path_;
  AskedKeys* asked_;
};

// Runs `read` on the document, and gives its value or the first error.
template <typename Read>
auto read_json(const Json& document, Read read, AskedKeys* asked = nullptr)
    -> Result<std::invoke_result_t<Read, const Field&>> {
  std::optional<Error> error;
  auto value = read(Field(document, error, "", asked));
  if (error) return *error;
  return value;
}

// A whole number as JSON may spell it: 2 or 2.0.
std::optional<int64_t> whole_number(const Json& value);

template <typename Enum, size_t N>
constexpr std::string_view name_of(Enum value, const std::array<std::string_view, N>& names) {
  return names[static_cast<size_t>(value)];
}

}  // namespace fleet
