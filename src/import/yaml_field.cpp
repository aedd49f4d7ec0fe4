#include "import/yaml_field.h"

#include <algorithm>

#include "base/text.h"

namespace fleet::import {

namespace {

bool is_filled(const Yaml& value) { return !value.scalar.is_null() || std::ranges::any_of(value.children, is_filled); }

}  // namespace

YamlField YamlField::child(const Yaml* value, const std::string& step) const {
  YamlField place = *this;
  place.value_ = value;
  place.path_ += path_.empty() || step.starts_with('[') ? step : "." + step;
  if (value != nullptr) place.line_ = value->line;
  return place;
}

YamlField YamlField::operator[](std::string_view key) const {
  if (*this && !is_map()) fail("must be a map");
  if (!is_map()) return child(nullptr, std::string(key));
  diagnostics_->entered.insert(value_);
  const auto found = std::ranges::find(value_->children, key, &Yaml::key);
  return child(found != value_->children.end() ? &*found : nullptr, std::string(key));
}

std::vector<YamlField> YamlField::children(Yaml::Kind kind) const {
  std::vector<YamlField> places;
  if (*this && value_->kind != kind) fail(kind == Yaml::Kind::map ? "must be a map" : "must be a list");
  if (!*this || value_->kind != kind) return places;
  diagnostics_->entered.insert(value_);
  for (const Yaml& one : value_->children) {
    places.push_back(child(&one, is_map() ? one.key : cat("[", places.size(), "]")));
  }
  return places;
}

Json YamlField::take() const {
  diagnostics_->taken.insert(value_);
  return value_ != nullptr ? value_->json() : Json();
}

std::string YamlField::text() const {
  const Json value = take();
  if (value.as<std::string>() == nullptr) fail(value.is_null() ? "is required" : "must be text; put it in quotes");
  return value.text();
}

int64_t YamlField::integer_or(int64_t fallback, int64_t min, int64_t max) const {
  return Field(take(), diagnostics_->error, where()).integer_or(fallback, min, max);
}

bool YamlField::is_true() const { return Field(take(), diagnostics_->error, where()).boolean_or(false); }

std::string YamlField::where() const { return cat(file_, ":", line_, ": ", path_.empty() ? "this document" : path_); }

void YamlField::drop(std::string_view why) const {
  diagnostics_->taken.insert(value_);
  if (value_ != nullptr && is_filled(*value_)) note(cat("is not carried over", why.empty() ? "" : ": ", why));
}

void YamlField::note(std::string_view words) const { diagnostics_->notes.push_back(cat(where(), " ", words)); }

void YamlField::fail(std::string_view problem) const {
  if (!diagnostics_->error) diagnostics_->error = Error{cat(where(), " ", problem)};
}

void YamlField::name_the_rest() const {
  if (diagnostics_->taken.contains(value_)) return;
  if (!diagnostics_->entered.contains(value_)) return drop("");
  for (const YamlField& one : children(value_->kind)) one.name_the_rest();
}

}  // namespace fleet::import
