#include "import/yaml.h"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>
#include <algorithm>
#include <charconv>
#include <set>
#include <sstream>

#include "base/text.h"

namespace fleet::import {

namespace {

using Kind = Yaml::Kind;

// YAML 1.1, in which "no" is false and a file's mode is octal.
Json read_plain(const std::string& word) {
  const auto is_among = [&](std::initializer_list<std::string_view> words) {
    return std::ranges::count(words, lower(word)) > 0;
  };
  if (is_among({"true", "yes", "y", "on"})) return true;
  if (is_among({"false", "no", "n", "off"})) return false;
  const int base = word.starts_with("0x") ? 16 : word.starts_with('0') ? 8 : 10;
  const char* const end = word.data() + word.size();
  int64_t whole = 0;
  const auto read = std::from_chars(word.data() + (base == 16 || word.starts_with("0o") ? 2 : 0), end, whole, base);
  if (read.ec == std::errc() && read.ptr == end) return whole;
  const auto number =
      word.find_first_not_of("0123456789.eE+-") == std::string::npos ? parse_number(word) : std::nullopt;
  return number ? Json(*number) : Json(word);
}

// yaml-cpp's own tree would follow aliases without bound, and its handlers can only stop it by throwing.
class Builder final : public YAML::EventHandler {
 public:
  std::vector<Yaml> documents;

  void OnDocumentStart(const YAML::Mark& mark) override {
    // yaml-cpp makes empty documents for ever of a character that it cannot place.
    if (mark.pos == last_start_) throw YAML::ParserException(mark, "this cannot begin a value");
    last_start_ = mark.pos;
    anchors_.clear();
  }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override { add({{}, mark, anchor, 1}); }
  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& text) override {
    if (!is_utf8(text)) throw YAML::ParserException(mark, "this is not UTF-8");
    const bool is_key = !open_.empty() && open_.back().part.value.kind == Kind::map && !open_.back().key;
    add({{.scalar = tag == "?" && !is_key ? read_plain(text) : Json(text)},
         mark,
         anchor,
         1 + (text.size() / kBytesToAValue)});
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) throw YAML::ParserException(mark, "this alias is inside what it names");
    count(found->second.size - 1, mark);
    if (open_.size() + found->second.depth > Json::kMaxDepth) {
      throw YAML::ParserException(mark, "this is nested too deeply");
    }
    add({found->second.value, mark, 0, found->second.size, found->second.depth});
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    begin(Kind::list, mark, anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    begin(Kind::map, mark, anchor);
  }
  void OnSequenceEnd() override { end(); }
  void OnMapEnd() override { end(); }

 private:
  static constexpr size_t kBytesToAValue = 100;

  struct Part {
    Yaml value;
    YAML::Mark mark;
    YAML::anchor_t anchor = 0;
    size_t size = 1;
    size_t depth = 0;
  };

  struct Open {
    Part part;
    std::optional<Part> key;
    std::set<std::string> keys;
    std::vector<Yaml> merged;  // By "<<". Its own keys outrank them.
  };

  void count(size_t more, const YAML::Mark& mark) {
    values_ += more;
    if (values_ > kMaxYamlValues) {
      throw YAML::ParserException(mark, cat("the file may have ", kMaxYamlValues, " values"));
    }
  }

  void begin(Kind kind, const YAML::Mark& mark, YAML::anchor_t anchor) {
    if (open_.size() == Json::kMaxDepth) throw YAML::ParserException(mark, "this is nested too deeply");
    open_.push_back({{{kind}, mark, anchor}});
  }

  void end() {
    Open done = std::move(open_.back());
    open_.pop_back();
    for (Yaml& source : done.merged) {
      for (Yaml& member : source.children) {
        if (done.keys.insert(member.key).second) done.part.value.children.push_back(std::move(member));
      }
    }
    add(std::move(done.part));
  }

  void add(Part part) {
    count(part.anchor != 0 ? part.size : 1, part.mark);
    part.value.line = part.mark.line + 1;
    if (part.anchor != 0) anchors_[part.anchor] = part;
    if (open_.empty()) return documents.push_back(std::move(part.value));
    Open& parent = open_.back();
    parent.part.size += part.size;
    parent.part.depth = std::max(parent.part.depth, part.depth + 1);
    if (parent.part.value.kind == Kind::list) return parent.part.value.children.push_back(std::move(part.value));
    if (parent.key) return add_member(parent, *std::exchange(parent.key, std::nullopt), std::move(part.value));
    if (part.value.scalar.as<std::string>() == nullptr) {
      throw YAML::ParserException(part.mark, "a key must be text; if this is a template, render it first");
    }
    parent.key = std::move(part);
  }

  static void add_member(Open& map, const Part& key, Yaml value) {
    value.key = key.value.scalar.text();
    value.line = key.value.line;
    if (value.key == "<<") {
      for (Yaml& source : value.kind == Kind::list ? std::move(value.children) : std::vector{value}) {
        if (source.kind != Kind::map) throw YAML::ParserException(key.mark, "only a map can be merged");
        map.merged.push_back(std::move(source));
      }
      return;
    }
    if (!map.keys.insert(value.key).second) {
      throw YAML::ParserException(key.mark, cat(value.key, " is given twice; is a --- missing?"));
    }
    map.part.value.children.push_back(std::move(value));
  }

  std::vector<Open> open_;
  std::map<YAML::anchor_t, Part> anchors_;
  size_t values_ = 0;
  int last_start_ = -1;
};

}  // namespace

Json Yaml::json() const {
  if (kind == Kind::scalar) return scalar;
  if (kind == Kind::list) return Json::array_of(children, [](const Yaml& item) { return item.json(); });
  Json object = Json::object();
  for (const Yaml& member : children) object.add(member.key, member.json());
  return object;
}

Result<std::vector<Yaml>> parse_yaml(const std::string& text) {
  std::istringstream stream(text);
  Builder builder;
  try {
    for (YAML::Parser parser(stream); parser.HandleNextDocument(builder);) {
    }
  } catch (const YAML::Exception& error) {
    return Error{cat(error.mark.line + 1, ": ", error.msg)};
  }
  return std::move(builder.documents);
}

}  // namespace fleet::import
