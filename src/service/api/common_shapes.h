#pragma once

// The answers and schemas that the routes of several files share.

#include <algorithm>

#include "service/api/shape.h"
#include "service/registry/event_data.h"

namespace fleet::api {

// A JSON key, as the argument of a template.
template <size_t Size>
struct KeyText {
  constexpr KeyText(const char (&literal)[Size]) { std::copy_n(literal, Size, text); }

  char text[Size]{};
};

// An object with one key.
template <KeyText Name, typename T>
struct Only {
  T value{};

  static void fields(auto& self, auto& field) { field(Name.text, self.value); }
};

using Deleted = Only<"deleted", Always<true>>;

// What a call has made of a server.
template <KeyText Name, bool Value = true>
struct ServerIs {
  std::string server;

  static void fields(auto& self, auto& field) { field("serverId", self.server)(Name.text, Always<Value>()); }
};

template <typename T>
std::optional<T> only_if(bool condition, T value) {
  if (!condition) return std::nullopt;
  return value;
}

struct TicketAttributes {};  // For Passed.

Shape shape_for(Of<TicketAttributes> type);
Shape shape_for(Of<RawJson> type);  // The only raw JSON in an answer's struct is a context.
Shape shape_for(Of<std::vector<service::Endpoint::Port>> type);

namespace shape {

Shape success_with(const Shape& fields);  // As success() writes it.
Shape refusal();                          // As failure() does.

Shape context();
Shape is_private();
Shape filters();
Shape attributes();
Shape queue();
Shape latency();
Shape log_line();
Shape resource_tick();

}  // namespace shape

}  // namespace fleet::api
