#include "base/json.h"

#include <algorithm>
#include <functional>

#include "base/text.h"

namespace fleet {
namespace {

constexpr int kOneLine = -1;

template <typename T>
const T& or_empty(const T* value) {
  static const T empty;
  return value != nullptr ? *value : empty;
}

void write_code_unit(std::string& out, char32_t unit) {
  out += "\\u";
  for (int shift = 12; shift >= 0; shift -= 4) out += "0123456789abcdef"[(unit >> shift) & 0xF];
}

void write_string(std::string& out, std::string_view text) {
  const auto needs_escape = [](unsigned char c) { return c < 0x20 || c >= 0x7F || c == '"' || c == '\\'; };
  out += '"';
  while (!text.empty()) {
    const auto plain = static_cast<size_t>(std::ranges::find_if(text, needs_escape) - text.begin());
    out += text.substr(0, plain);
    text.remove_prefix(plain);
    if (text.empty()) break;
    const char32_t c = take_character(text);
    if (c == '"' || c == '\\') {
      out += {'\\', static_cast<char>(c)};
    } else if (c == '\n') {
      out += "\\n";
    } else if (c < 0x10000) {
      write_code_unit(out, c);
    } else {
      write_code_unit(out, 0xD800 + ((c - 0x10000) >> 10));
      write_code_unit(out, 0xDC00 + (c & 0x3FF));
    }
  }
  out += '"';
}

template <typename Items, typename WriteItem>
void write_list(std::string& out, std::string_view brackets, const Items& items, int indent, WriteItem write_item) {
  const auto new_line = [&](int depth) {
    if (indent != kOneLine) out.append("\n").append(static_cast<size_t>(depth) * 2, ' ');
  };
  out += brackets[0];
  for (const auto& item : items) {
    if (&item != items.data()) out += ',';
    new_line(indent + 1);
    write_item(item);
  }
  if (!items.empty()) new_line(indent);
  out += brackets[1];
}

}  // namespace

Json::Json(RawJson value) {
  if (!value.text.empty()) value_ = std::move(value);
}
Json::Json(Array value) : value_(std::move(value)) {}
Json::Json(Object value) : value_(std::move(value)) {}
Json::Json(std::initializer_list<Member> members) : value_(Object{}) {
  auto& object = std::get<Object>(value_);
  object.reserve(members.size());
  for (const Member& member : members) object.push_back({std::move(member.key), std::move(member.value)});
}
Json::Json(const Json& other) = default;
Json::Json(Json&& other) noexcept = default;
Json& Json::operator=(const Json& other) = default;
Json& Json::operator=(Json&& other) noexcept = default;
Json::~Json() = default;

Json Json::object() { return Object{}; }
Json Json::array() { return Array{}; }

std::optional<double> Json::number() const {
  if (const auto* whole = as<int64_t>()) return static_cast<double>(*whole);
  if (const auto* real = as<double>()) return *real;
  return std::nullopt;
}

const Json& Json::operator[](std::string_view key) const {
  const Object& all = members();
  const auto found = std::ranges::find(all, key, &Member::key);
  return or_empty(found == all.end() ? nullptr : &found->value);
}

const std::string& Json::text() const { return or_empty(as<std::string>()); }
int64_t Json::integer() const { return as<int64_t>() != nullptr ? *as<int64_t>() : 0; }
bool Json::is_true() const { return as<bool>() != nullptr && *as<bool>(); }
const Json::Array& Json::items() const { return or_empty(as<Array>()); }
const Json::Object& Json::members() const { return or_empty(as<Object>()); }

const Json& Json::find(std::string_view key, std::string_view text) const {
  const auto found = std::ranges::find_if(items(), [&](const Json& item) { return item[key].text() == text; });
  return or_empty(found == items().end() ? nullptr : &*found);
}

Json& Json::add(std::string key, Json value) {
  if (is_null()) value_ = Object();
  std::get<Object>(value_).push_back({std::move(key), std::move(value)});
  return *this;
}

Json& Json::at(std::string_view key) {
  if (is_null()) value_ = Object();
  auto& object = std::get<Object>(value_);
  const auto found = std::ranges::find(object, key, &Member::key);
  return found != object.end() ? found->value : object.emplace_back(Member{std::string(key), {}}).value;
}

Json& Json::set(std::string_view key, Json value) {
  at(key) = std::move(value);
  return *this;
}

Json& Json::merge(const Json& other) {
  for (const auto& [key, value] : other.members()) set(key, value);
  return *this;
}

Json Json::with_sorted_keys() const {
  if (as<Array>() != nullptr) return array_of(items(), std::mem_fn(&Json::with_sorted_keys));
  if (as<Object>() == nullptr) return *this;
  Object sorted;
  for (const auto& [key, inner] : members()) sorted.push_back({key, inner.with_sorted_keys()});
  std::ranges::stable_sort(sorted, {}, &Member::key);
  return sorted;
}

Json& Json::push(Json item) {
  if (is_null()) value_ = Array();
  std::get<Array>(value_).push_back(std::move(item));
  return *this;
}

bool Json::operator==(const Json& other) const {
  if (value_.index() != other.value_.index() && number()) return number() == other.number();
  return value_ == other.value_;
}

std::string Json::dump() const {
  constexpr size_t kUsualBytes = 480;
  std::string out;
  if (!members().empty()) out.reserve(kUsualBytes);
  write(out, kOneLine);
  return out;
}

std::string Json::pretty() const {
  std::string out;
  write(out, 0);
  return out;
}

void Json::write(std::string& out, int indent) const {
  const int inner = indent == kOneLine ? kOneLine : indent + 1;
  const auto write_item = [&](const Json& item) { item.write(out, inner); };
  const auto write_member = [&](const Member& member) {
    write_string(out, member.key);
    out += indent == kOneLine ? ":" : ": ";
    write_item(member.value);
  };
  std::visit(Overloaded{
                 [&](std::monostate) { out += "null"; },
                 [&](bool value) { out += value ? "true" : "false"; },
                 [&](int64_t value) { append(out, value); },
                 [&](double value) { append(out, value); },
                 [&](const std::string& value) { write_string(out, value); },
                 [&](const RawJson& value) { out += value.text; },
                 [&](const Array& value) { write_list(out, "[]", value, indent, write_item); },
                 [&](const Object& value) { write_list(out, "{}", value, indent, write_member); },
             },
             value_);
}

Json Json::without(std::string_view key) const {
  Object rest = members();
  std::erase_if(rest, [&](const Member& member) { return member.key == key; });
  return rest;
}

}  // namespace fleet
