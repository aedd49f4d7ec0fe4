#include "import/place.h"

#include <algorithm>

#include "base/text.h"

namespace fleet::import {

namespace {

bool is_filled(const Yaml& value) { return !value.scalar.is_null() || std::ranges::any_of(value.children, is_filled); }

}  // namespace

Place Place::child(const Yaml* value, const std::string& step) const {
  Place place = *this;
  place.value_ = value;
  place.path_ += path_.empty() || step.starts_with('[') ? step : "." + step;
  if (value != nullptr) place.line_ = value->line;
  return place;
}

Place Place::operator[](std::string_view key) const {
  if (*this && !is_map()) fail("must be a map");
  if (!is_map()) return child(nullptr, std::string(key));
  findings_->entered.insert(value_);
  const auto found = std::ranges::find(value_->children, key, &Yaml::key);
  return child(found != value_->children.end() ? &*found : nullptr, std::string(key));
}

std::vector<Place> Place::children(Yaml::Kind kind) const {
  std::vector<Place> places;
  if (*this && value_->kind != kind) fail(kind == Yaml::Kind::map ? "must be a map" : "must be a list");
  if (!*this || value_->kind != kind) return places;
  findings_->entered.insert(value_);
  for (const Yaml& one : value_->children) {
    places.push_back(child(&one, is_map() ? one.key : cat("[", places.size(), "]")));
  }
  return places;
}

Json Place::take() const {
  findings_->taken.insert(value_);
  return value_ != nullptr ? value_->json() : Json();
}

template <typename Read>
auto Place::check(Read read) const {
  const Json value = take();
  return read(Field(value, findings_->error, where()));
}

std::string Place::text() const {
  const Json value = take();
  if (value.as<std::string>() == nullptr) fail(value.is_null() ? "is required" : "must be text; put it in quotes");
  return value.text();
}

int64_t Place::integer_or(int64_t fallback, int64_t min, int64_t max) const {
  return check([&](const Field& field) { return field.integer_or(fallback, min, max); });
}

bool Place::is_true() const {
  return check([](const Field& field) { return field.boolean_or(false); });
}

bool Place::says_anything() const { return value_ != nullptr && is_filled(*value_); }

std::string Place::where() const { return cat(file_, ":", line_, ": ", path_.empty() ? "this document" : path_); }

void Place::drop(std::string_view why) const {
  findings_->taken.insert(value_);
  if (says_anything()) note(cat("is not carried over", why.empty() ? "" : ": ", why));
}

void Place::note(std::string_view words) const { findings_->notes.push_back(cat(where(), " ", words)); }

void Place::fail(std::string_view problem) const {
  if (!findings_->error) findings_->error = Error{cat(where(), " ", problem)};
}

void Place::name_the_rest() const {
  if (findings_->taken.contains(value_)) return;
  if (!findings_->entered.contains(value_)) return drop("");
  for (const Place& one : children(value_->kind)) one.name_the_rest();
}

}  // namespace fleet::import
