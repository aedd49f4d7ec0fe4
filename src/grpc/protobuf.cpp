#include "grpc/protobuf.h"

#include <protozero/pbf_reader.hpp>

#include "base/text.h"

namespace fleet::grpc {

using protozero::pbf_reader;
using protozero::pbf_wire_type;
using protozero::pbf_writer;

template <typename Visit>
void Reader::each(uint32_t field, pbf_wire_type type, const Visit& visit) const {
  try {
    for (pbf_reader reader(bytes_.data(), bytes_.size()); reader.next();) {
      if (reader.tag() == field && reader.wire_type() == type) {
        visit(reader);
      } else {
        reader.skip();
      }
    }
  } catch (const protozero::exception& problem) {
    error_ = Error{cat("the message is not valid protobuf: ", problem.what()), "malformed"};
  }
}

int64_t Reader::integer(uint32_t field) const {
  int64_t value = 0;
  each(field, pbf_wire_type::varint, [&](pbf_reader& reader) { value = reader.get_int64(); });
  return value;
}

std::optional<std::string_view> Reader::last_bytes(uint32_t field) const {
  std::optional<std::string_view> bytes;
  each(field, pbf_wire_type::length_delimited, [&](pbf_reader& reader) {
    const protozero::data_view view = reader.get_view();
    bytes.emplace(view.data(), view.size());
  });
  return bytes;
}

std::string Reader::checked(std::string_view text) const {
  if (!is_utf8(text)) error_ = Error{"a string in the message is not UTF-8", "malformed"};
  return std::string(text);
}

std::string Reader::text(uint32_t field) const { return checked(last_bytes(field).value_or("")); }

std::vector<std::string_view> Reader::all_bytes(uint32_t field, size_t max_count) const {
  std::vector<std::string_view> values;
  each(field, pbf_wire_type::length_delimited, [&](pbf_reader& reader) {
    const protozero::data_view view = reader.get_view();
    if (values.size() < max_count) {
      values.emplace_back(view.data(), view.size());
      return;
    }
    if (!error_) error_ = Error{cat("a repeated field may have at most ", max_count, " entries")};
  });
  return values;
}

std::vector<std::string> Reader::texts(uint32_t field, size_t max_count) const {
  std::vector<std::string> values;
  for (const std::string_view bytes : all_bytes(field, max_count)) values.push_back(checked(bytes));
  return values;
}

std::vector<Reader> Reader::messages(uint32_t field, size_t max_count) const {
  std::vector<Reader> values;
  for (const std::string_view bytes : all_bytes(field, max_count)) values.emplace_back(bytes, error_);
  return values;
}

Reader Reader::message(uint32_t field) const { return {last_bytes(field).value_or(""), error_}; }

std::optional<int64_t> Reader::wrapped_integer(uint32_t field) const {
  if (!has(field)) return std::nullopt;
  return message(field).integer(1);
}

Writer& Writer::integer(uint32_t field, int64_t value) {
  if (value != 0) pbf_writer(bytes_).add_int64(field, value);
  return *this;
}

Writer& Writer::text(uint32_t field, std::string_view value) {
  if (is_utf8(value)) {
    pbf_writer(bytes_).add_string(field, value.data(), value.size());
  } else {
    pbf_writer(bytes_).add_string(field, mend_utf8(value));
  }
  return *this;
}

Writer& Writer::texts(uint32_t field, const std::vector<std::string>& values) {
  for (const std::string& value : values) text(field, value);
  return *this;
}

// Not protozero's nested writer, which would leave out a message that is empty.
Writer& Writer::message(uint32_t field, const Writer& inner) {
  pbf_writer(bytes_).add_message(field, inner.bytes_);
  return *this;
}

}  // namespace fleet::grpc
