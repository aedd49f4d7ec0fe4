#pragma once

#include "base/field.h"
#include "config/config.h"

namespace fleet::config {

// Reads the keys of one section onto settings that already hold their fallbacks. Going out of scope, it refuses
// every key that was not asked for.
class Section {
 public:
  explicit Section(Field field) : field_(std::move(field)) {}
  Section(const Section&) = delete;
  Section& operator=(const Section&) = delete;
  ~Section() { field_.allow_only(keys_); }

  Field operator[](std::string_view key);
  const Field& field() const { return field_; }

  void flag(std::string_view key, bool& out) { out = (*this)[key].boolean_or(out); }
  void flag(std::string_view key, std::optional<bool>& out) {
    if (const Field field = (*this)[key]) out = field.boolean();
  }
  void line(std::string_view key, std::string& out);                // One line of text; "" unsets it.
  void lines(std::string_view key, std::vector<std::string>& out);  // One, or a list.
  void pattern(std::string_view key, std::string& out);
  void relative_paths(std::string_view key, std::vector<std::string>& out);

  template <typename Number>
  void number(std::string_view key, Number& out, int64_t min, int64_t max) {
    if (const Field field = (*this)[key]) out = static_cast<Number>(field.integer(min, max));
  }

  template <typename Enum, size_t N>
  void choice(std::string_view key, Enum& out, const std::array<std::string_view, N>& names) {
    if (const Field field = (*this)[key]) out = field.choice<Enum>(names);
  }

 private:
  Field field_;
  std::vector<std::string_view> keys_;
};

inline constexpr int64_t kMaxSeconds = 604'800;  // A week.
inline constexpr size_t kMaxTextLength = 4096;

}  // namespace fleet::config
