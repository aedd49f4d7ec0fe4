#pragma once

#include <boost/intrusive/set_hook.hpp>
#include <boost/smart_ptr/intrusive_ptr.hpp>
#include <memory>
#include <string_view>
#include <vector>

#include "base/time.h"

namespace fleet::store {

// A record as our copy keeps it: in one block of memory, with its key and its value at the end.
class Row : public boost::intrusive::set_base_hook<boost::intrusive::optimize_size<true>,
                                                   boost::intrusive::link_mode<boost::intrusive::normal_link>> {
 public:
  using Held = boost::intrusive_ptr<Row>;  // Keeps it readable after it has been replaced.

  static Held make(std::string_view key, std::string_view value, int64_t revision, Time expires_at);

  std::string_view key() const { return {text(), key_size_}; }
  std::string_view value() const { return {text() + key_size_, value_size_}; }
  int64_t revision() const { return revision_; }
  Time expires_at() const { return expires_at_; }

 private:
  Row() = default;
  const char* text() const { return reinterpret_cast<const char*>(this + 1); }

  friend void intrusive_ptr_add_ref(Row* row) { ++row->holders_; }
  friend void intrusive_ptr_release(Row* row);

  int64_t revision_ = 0;
  Time expires_at_;
  uint32_t key_size_ = 0;
  uint32_t value_size_ = 0;
  uint32_t holders_ = 0;
};

// Rows by their key, and by when they run out. No call takes long, however many there are, but for all().
class Records {
 public:
  struct Usage {
    size_t records = 0;
    size_t bytes = 0;
  };

  static constexpr size_t kParts = 256;  // One table would stop the loop for a tenth of a second as it doubled.

  Records();
  Records(Records&&) noexcept;
  Records& operator=(Records&&) noexcept;
  ~Records();

  const Row* find(std::string_view key) const;
  const Row* next_to_expire() const;
  std::vector<Row::Held> all() const;
  std::vector<Row::Held> part(size_t number) const;  // A key is in the same part of every copy.
  Usage usage() const;
  Usage usage_of(std::string_view app) const;

  void put(Row::Held row);
  Row::Held take(std::string_view key);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace fleet::store
