#include "base/field.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace fleet {
namespace {

constexpr size_t kMaxQuotedKey = 60;
constexpr size_t kMaxUnknownKeys = 64;  // Each costs a comparison with every known one.

std::string not_known(std::string_view key, std::span<const std::string_view> known) {
  return cat("is not a known key; the nearest is \"", nearest(key, known), "\"");
}

}  // namespace

std::optional<int64_t> whole_number(const Json& value) {
  constexpr double kLargestExact = 9007199254740992.0;
  if (const auto* whole = value.as<int64_t>()) return *whole;
  const auto* real = value.as<double>();
  if (real == nullptr || std::trunc(*real) != *real || std::abs(*real) > kLargestExact) return std::nullopt;
  return static_cast<int64_t>(*real);
}

void AskedKeys::add(const Json& object, const std::string& path, std::string_view key) {
  if (!object.members().empty()) by_path_.try_emplace(path, Object{&object}).first->second.keys.emplace_back(key);
}

std::vector<AskedKeys::Other> AskedKeys::others() const {
  std::vector<Other> others;
  for (const auto& [path, object] : by_path_) {
    const std::vector<std::string_view> known(object.keys.begin(), object.keys.end());
    for (const auto& [key, value] : object.json->members()) {
      if (std::ranges::count(known, key) > 0) continue;
      const std::string_view meant = nearest(key, known);
      others.push_back({cat(path, path.empty() ? "" : ".", key.substr(0, kMaxQuotedKey), " ", not_known(key, known)),
                        is_misspelling(key, meant) && (*object.json)[meant].is_null()});
      if (others.size() > kMaxUnknownKeys) return others;
    }
  }
  return others;
}

Result<> AskedKeys::refuse_others() const {
  const std::vector<Other> all = others();
  if (!all.empty()) return Error{all.front().complaint};
  return {};
}

Result<> AskedKeys::refuse_near_misses(Warnings& of_the_rest) const {
  const std::vector<Other> all = others();
  if (all.size() > kMaxUnknownKeys) return Error{cat("more than ", kMaxUnknownKeys, " keys are not known")};
  for (const Other& other : all) {
    if (other.is_near_miss) return Error{other.complaint};
    if (of_the_rest.size() < kMaxWarnings) of_the_rest.push_back(other.complaint);
  }
  return {};
}

void Field::fail(std::string_view problem, ErrorCode code) const {
  if (!*error_) *error_ = Error{cat(path_.empty() ? "the top level" : path_, " ", problem), code};
}

const Json::Object& Field::object() const {
  if (*this && value_->as<Json::Object>() == nullptr) fail("must be an object");
  return value_->members();
}

Field Field::child(const Json& value, std::string_view key) const {
  key = key.substr(0, kMaxQuotedKey);
  return {value, *error_, path_.empty() ? std::string(key) : cat(path_, ".", key), asked_};
}

Field Field::operator[](std::string_view key) const {
  object();
  if (asked_ != nullptr) asked_->add(*value_, path_, key);
  return child((*value_)[key], key);
}

Field Field::unless_empty(std::string_view key) const {
  static const Json absent;
  const Field field = (*this)[key];
  const Json& value = field.json();
  const bool is_empty = value == "" || value == 0 || value == Json::array() || value == Json::object();
  return is_empty ? child(absent, key) : field;
}

std::vector<Field> Field::items(size_t max_count) const {
  std::vector<Field> fields;
  if (*this && value_->as<Json::Array>() == nullptr) fail("must be a list");
  if (value_->items().size() > max_count) {
    fail(cat("may have at most ", max_count, " entries"));
    return fields;
  }
  for (const Json& item : value_->items()) {
    fields.emplace_back(item, *error_, cat(path_, "[", fields.size(), "]"), asked_);
  }
  return fields;
}

std::vector<std::pair<std::string, Field>> Field::members(size_t max_count, size_t max_key_length) const {
  std::vector<std::pair<std::string, Field>> fields;
  if (object().size() > max_count) {
    fail(cat("may have at most ", max_count, " entries"));
    return fields;
  }
  for (const auto& [key, value] : object()) {
    if (key.empty() || count_characters(key) > max_key_length) {
      fail(cat("needs keys of 1 to ", max_key_length, " characters"));
    }
    fields.emplace_back(key, child(value, key));
  }
  return fields;
}

bool Field::boolean() const {
  if (value_->as<bool>() == nullptr) fail("must be true or false");
  return value_->is_true();
}

int64_t Field::integer(int64_t min, int64_t max) const {
  const auto whole = whole_number(*value_);
  if (whole && *whole >= min && *whole <= max) return *whole;
  fail(cat(*this ? "must be" : "is required:", " a whole number from ", min, " to ", max));
  return min;
}

std::optional<int64_t> Field::optional_integer(int64_t min, int64_t max) const {
  if (!*this) return std::nullopt;
  return integer(min, max);
}

std::optional<int64_t> Field::proto_integer() const {
  if (!*this) return std::nullopt;
  const std::string& text = value_->text();
  auto value = parse_integer(text);
  if (!value) value = whole_number(text.empty() ? *value_ : Json(parse_number(text)));
  if (!value) fail("must be a whole number, or a string that holds one");
  return value;
}

double Field::number() const {
  if (!value_->number()) fail("must be a number");
  return value_->number().value_or(0);
}

std::string Field::text(size_t min_length, size_t max_length) const {
  const auto* text = value_->as<std::string>();
  const size_t length = text != nullptr ? count_characters(*text) : 0;
  if (text != nullptr && length >= min_length && length <= max_length) return *text;
  fail(cat(*this ? "must be" : "is required:", " a string of ", min_length, " to ", max_length, " characters"));
  return "";
}

std::string Field::text_or(std::string_view fallback, size_t min_length, size_t max_length) const {
  return *this ? text(min_length, max_length) : std::string(fallback);
}

std::vector<std::string> Field::texts(size_t max_count, size_t max_length) const {
  std::vector<std::string> all;
  for (const Field& item : items(max_count)) all.push_back(item.text(1, max_length));
  return all;
}

RawJson Field::context(size_t max_bytes) const {
  const auto* raw = value_->as<RawJson>();
  if (raw == nullptr) {
    if (*this) fail("must be an object or null");
    return {};
  }
  if (raw->text.size() > max_bytes) fail(cat("may be at most ", max_bytes, " bytes"), "context_too_large");
  return *raw;
}

size_t Field::index_in(std::span<const std::string_view> names) const {
  const auto found = std::ranges::find(names, value_->text());
  if (found != names.end()) return static_cast<size_t>(found - names.begin());
  fail(cat("must be one of: ", join({names.begin(), names.end()}, ", ")));
  return 0;
}

void Field::allow_only(std::span<const std::string_view> keys) const {
  for (const auto& [key, value] : object()) {
    if (std::ranges::find(keys, key) == keys.end()) return child(value, key).fail(not_known(key, keys));
  }
}

}  // namespace fleet
