#include "base/ids.h"

#include <string_view>

namespace fleet {

Random Random::from(Source source) {
  Random random(0);
  random.source_ = source;
  return random;
}

uint64_t Random::next() {
  if (source_ != nullptr) return source_();
  uint64_t mixed = state_ += 0x9e3779b97f4a7c15;
  mixed = (mixed ^ (mixed >> 30)) * 0xbf58476d1ce4e5b9;
  mixed = (mixed ^ (mixed >> 27)) * 0x94d049bb133111eb;
  return mixed ^ (mixed >> 31);
}

int64_t Random::between(int64_t low, int64_t high) {
  return low + static_cast<int64_t>(next() % static_cast<uint64_t>(high - low + 1));
}

std::string Random::uuid() {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string id = "xxxxxxxx-xxxx-4xxx-yxxx-xxxxxxxxxxxx";
  uint64_t bits = 0;
  for (size_t taken = 0; char& digit : id) {
    if (digit != 'x' && digit != 'y') continue;
    bits = taken++ % 16 == 0 ? next() : bits >> 4;
    digit = kDigits[digit == 'x' ? bits % 16 : 8 + (bits % 4)];
  }
  return id;
}

}  // namespace fleet
