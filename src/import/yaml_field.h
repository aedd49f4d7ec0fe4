#pragma once

#include <set>

#include "base/field.h"
#include "import/yaml.h"

namespace fleet::import {

// What comes of reading some files, beside their values.
struct Diagnostics {
  std::optional<Error> error;  // The first.
  std::vector<std::string> notes;
  std::set<const Yaml*> entered;
  std::set<const Yaml*> taken;
};

// As Field, but for YAML: it names a file and a line, and remembers what has been read, so that the rest can be named.
class YamlField {
 public:
  YamlField(const Yaml& document, std::string file, Diagnostics& diagnostics)
      : value_(&document), file_(std::move(file)), line_(document.line), diagnostics_(&diagnostics) {}

  explicit operator bool() const {
    return value_ != nullptr && (value_->kind != Yaml::Kind::scalar || !value_->scalar.is_null());
  }
  const std::string& key() const { return value_->key; }
  bool is_map() const { return value_ != nullptr && value_->kind == Yaml::Kind::map; }

  YamlField operator[](std::string_view key) const;
  std::vector<YamlField> items() const { return children(Yaml::Kind::list); }
  std::vector<YamlField> members() const { return children(Yaml::Kind::map); }

  // Each of these takes all that is under it.
  Json take() const;
  std::string text() const;
  std::string text_or(std::string_view fallback) const { return *this ? text() : std::string(fallback); }
  int64_t integer_or(int64_t fallback, int64_t min, int64_t max) const;
  bool is_true() const;
  void drop(std::string_view why) const;  // If it says anything.

  void note(std::string_view words) const;
  void fail(std::string_view problem) const;
  void name_the_rest() const;

 private:
  std::vector<YamlField> children(Yaml::Kind kind) const;
  YamlField child(const Yaml* value, const std::string& step) const;
  std::string where() const;

  const Yaml* value_;
  std::string file_;
  std::string path_;
  int line_;
  Diagnostics* diagnostics_;
};

}  // namespace fleet::import
