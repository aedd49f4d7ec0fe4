// Json::parse, on simdjson's On-Demand reader. That reader does not validate what it skips, so nothing is skipped.
// The DOM reader would validate, but refuses integers beyond 64 bits, which a context may hold.

#include <simdjson.h>

#include <algorithm>
#include <span>

#include "base/json.h"
#include "base/text.h"

namespace fleet {
namespace {

namespace ondemand = simdjson::ondemand;

constexpr size_t kSmallBytes = 2048;

// RFC 8259's number, which is stricter than from_chars.
bool is_json_number(std::string_view token) {
  const auto take_one_of = [&](std::string_view set) {
    const bool found = !token.empty() && set.find(token[0]) != std::string_view::npos;
    if (found) token.remove_prefix(1);
    return found;
  };
  const auto take_digits = [&] {
    const size_t before = token.size();
    while (take_one_of("0123456789")) {
    }
    return token.size() < before;
  };
  take_one_of("-");
  if (!take_one_of("0") && !take_digits()) return false;
  if (take_one_of(".") && !take_digits()) return false;
  if (take_one_of("eE")) {
    take_one_of("+-");
    if (!take_digits()) return false;
  }
  return token.empty();
}

// Where the first comment starts. It is what people most often add to a file, and its words mislead every other error.
size_t find_comment(std::string_view text) {
  bool in_string = false;
  for (size_t at = 0; at < text.size(); ++at) {
    if (in_string && text[at] == '\\') {
      ++at;
    } else if (text[at] == '"' || text[at] == '\n') {
      in_string = text[at] == '"' && !in_string;
    } else if (!in_string && (text[at] == '#' || text.substr(at, 2) == "//" || text.substr(at, 2) == "/*")) {
      return at;
    }
  }
  return std::string_view::npos;
}

enum class RepeatedKey : uint8_t { is_refused, replaces };

// Finds a key among the members that have been read so far: by a search while they are few, and then by a table.
class SeenKeys {
 public:
  // The place of `key`, which is the end of `members` if it is new. The caller then adds it there.
  size_t place_of(std::string_view key, const Json::Object& members) {
    constexpr size_t kFew = 32;
    if (members.size() < kFew) return std::ranges::find(members, key, &Json::Member::key) - members.begin();
    while (places_.size() < members.size()) places_.emplace(members[places_.size()].key, places_.size());
    const auto found = places_.find(std::string(key));
    return found == places_.end() ? members.size() : found->second;
  }

 private:
  std::map<std::string, size_t> places_;  // Not by hash, whose collisions a sender could choose.
};

class Reader {
 public:
  Reader(std::string_view text, int max_depth, Json::RawPaths raw, RepeatedKey repeated_key)
      : max_depth_(max_depth), raw_(raw), repeated_key_(repeated_key) {
    // The brackets spare us On-Demand's separate interface for a scalar at the top.
    padded_.reserve(text.size() + 2 + simdjson::SIMDJSON_PADDING);
    padded_.append("[").append(text).append("]");
    size_ = padded_.size();
    padded_.append(simdjson::SIMDJSON_PADDING, ' ');
    last_token_ = padded_.data();
  }

  Result<Json> read() {
    // Its buffers are several times the largest text that it has seen, so the one that is kept sees only small ones.
    thread_local ondemand::parser kept;
    ondemand::parser& parser = size_ <= kSmallBytes ? kept : parser_;
    if (!ok(parser.iterate(padded_.data(), size_, padded_.size()).get(document_))) return Error{problem_};
    ondemand::array top;
    Json::Array values;
    if (!ok(document_.get_array().get(top)) || !read_items(top, 0, values)) return located(problem_);
    if (values.empty()) return Error{"there is no value"};
    if (values.size() > 1 || location() != nullptr) return Error{"something follows the first value"};
    return std::move(values[0]);
  }

 private:
  bool ok(simdjson::error_code code) {
    switch (code) {
      case simdjson::SUCCESS: return true;
      case simdjson::UTF8_ERROR: return fail("the text is not UTF-8");
      case simdjson::UNCLOSED_STRING: return fail("a string is not closed");
      case simdjson::UNESCAPED_CHARS: return fail("a string is not closed, or holds a raw control character");
      case simdjson::STRING_ERROR: return fail("a string has a bad backslash escape");
      default: return fail("a comma, colon, bracket or double quote is missing or out of place");
    }
  }

  bool fail(std::string problem) {
    problem_ = std::move(problem);
    return false;
  }

  const char* location() {
    const char* at = nullptr;
    return document_.current_location().get(at) == simdjson::SUCCESS ? at : nullptr;
  }

  Error located(const std::string& problem) const {
    return {cat(problem, " near line ", std::count(padded_.data(), last_token_, '\n') + 1)};
  }

  bool read_items(ondemand::array array, int depth, Json::Array& out) {
    for (auto item : array) {
      ondemand::value value;
      if (!ok(item.get(value)) || !read_value(value, depth, out.emplace_back())) return false;
    }
    return true;
  }

  bool read_object(ondemand::value value, int depth, Json& out) {
    ondemand::object object;
    if (!ok(value.get_object().get(object))) return false;
    Json::Object members;
    if (size_ <= kSmallBytes) members.reserve(depth <= 2 ? 12 : 4);  // A large text may be all empty objects.
    const size_t parent_length = path_.size();
    SeenKeys seen;
    for (auto entry : object) {
      last_token_ = std::max(last_token_, location(), std::less());  // The key, or what stands in its place.
      ondemand::field field;
      std::string_view key;
      if (!ok(std::move(entry).get(field)) || !ok(field.unescaped_key().get(key))) return false;
      const size_t place = seen.place_of(key, members);
      if (place == members.size()) {
        members.push_back({std::string(key), {}});
      } else if (repeated_key_ == RepeatedKey::is_refused && !inside_raw_) {
        return fail(cat("the key \"", printable(key, Colours::remove, 60), "\" is given twice"));
      } else {
        members[place].value = {};
      }
      path_.resize(parent_length);
      if (!raw_.empty()) path_.append(path_.empty() ? "" : ".").append(key);
      if (!read_value(field.value(), depth, members[place].value)) return false;
    }
    path_.resize(parent_length);
    out = std::move(members);
    return true;
  }

  bool read_raw(ondemand::value value, const char* start, int depth, Json& out) {
    inside_raw_ = true;
    if (!read_object(value, depth, out)) return false;
    inside_raw_ = false;
    const char* end = location();
    if (end == nullptr) return ok(simdjson::TAPE_ERROR);
    out = RawJson{std::string(trim({start, end}))};
    return true;
  }

  bool read_value(ondemand::value value, int depth, Json& out) {
    if (location() == nullptr) return ok(simdjson::TAPE_ERROR);
    const std::string_view token = trim(value.raw_json_token());
    last_token_ = token.data();
    if (token == "[" || token == "{") {
      if (depth >= max_depth_) return fail(cat("it nests deeper than ", max_depth_, " levels"));
      if (token == "[") return read_array(value, depth + 1, out);
      const bool stays_raw = !inside_raw_ && std::ranges::find(raw_, path_) != raw_.end();
      return stays_raw ? read_raw(value, token.data(), depth + 1, out) : read_object(value, depth + 1, out);
    }
    if (!token.starts_with('"')) return read_literal(token, out);
    std::string_view text;
    if (!ok(value.get_string().get(text))) return false;
    out = text;
    return true;
  }

  bool read_array(ondemand::value value, int depth, Json& out) {
    ondemand::array array;
    Json::Array items;
    if (!ok(value.get_array().get(array)) || !read_items(array, depth, items)) return false;
    out = std::move(items);
    return true;
  }

  bool read_literal(std::string_view token, Json& out) {
    if (token == "null") return true;
    if (token == "true" || token == "false") {
      out = token == "true";
    } else if (!is_json_number(token)) {
      return fail(cat("'", printable(token, Colours::remove, 20), "' is not a value"));
    } else if (const auto whole = parse_integer(token)) {
      out = *whole;
    } else if (const auto real = parse_number(token)) {
      out = *real;
    } else if (!inside_raw_) {
      return fail("a number is out of range");
    }
    return true;
  }

  int max_depth_;
  std::span<const std::string_view> raw_;
  RepeatedKey repeated_key_;
  std::string path_;
  std::string padded_;
  size_t size_;
  ondemand::parser parser_;
  ondemand::document document_;
  const char* last_token_;
  bool inside_raw_ = false;
  std::string problem_;
};

Result<Json> parse_text(std::string_view text, int max_depth, Json::RawPaths raw, RepeatedKey repeated_key) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);  // Windows editors and .NET write a byte order mark.
  Result<Json> value = Reader(text, max_depth, raw, repeated_key).read();
  const size_t comment = value ? std::string_view::npos : find_comment(text);
  if (comment == std::string_view::npos) return value;
  return Error{
      cat("JSON has no comments, but there is one on line ", std::ranges::count(text.substr(0, comment), '\n') + 1)};
}

}  // namespace

Result<Json> Json::parse(std::string_view text, int max_depth, RawPaths raw) {
  return parse_text(text, max_depth, raw, RepeatedKey::is_refused);
}

Result<Json> Json::parse_envelope(std::string_view text, RawPaths raw, int max_depth) {
  return parse_text(text, max_depth, raw, RepeatedKey::replaces);
}

}  // namespace fleet
