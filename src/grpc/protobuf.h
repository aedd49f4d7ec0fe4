#pragma once

#include <optional>
#include <protozero/pbf_writer.hpp>
#include <string>
#include <vector>

#include "base/result.h"

// Protobuf by field number. Agones's few messages are too small to be worth generated code.
namespace fleet::grpc {

// A message that someone else wrote. Like Field, it records an error and runs on, so look for one at the end.
// Fields that nobody asks for, or that have another type, are passed over, and of repeats the last counts.
class Reader {
 public:
  Reader(std::string_view bytes, std::optional<Error>& error) : bytes_(bytes), error_(error) {}

  int64_t integer(uint32_t field) const;
  std::string text(uint32_t field) const;
  std::vector<std::string> texts(uint32_t field, size_t max_count) const;
  bool has(uint32_t field) const { return last_bytes(field).has_value(); }  // A message or a text.
  Reader message(uint32_t field) const;
  std::vector<Reader> messages(uint32_t field,
                               size_t max_count) const;          // A map's have its key at 1 and its value at 2.
  std::optional<int64_t> wrapped_integer(uint32_t field) const;  // One that is there but empty is 0.

  const std::optional<Error>& error() const { return error_; }
  void check() const { integer(0); }  // For a message of which no field is needed.

 private:
  template <typename Visit>
  void each(uint32_t field, protozero::pbf_wire_type type, const Visit& visit) const;
  std::optional<std::string_view> last_bytes(uint32_t field) const;
  std::vector<std::string_view> all_bytes(uint32_t field, size_t max_count) const;
  std::string checked(std::string_view text) const;

  std::string_view bytes_;
  std::optional<Error>& error_;
};

class Writer {
 public:
  Writer& integer(uint32_t field, int64_t value);        // Or a bool.
  Writer& text(uint32_t field, std::string_view value);  // Mended, since clients refuse a message with bad UTF-8.
  Writer& texts(uint32_t field, const std::vector<std::string>& values);
  Writer& message(uint32_t field, const Writer& inner);

  const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
};

}  // namespace fleet::grpc
