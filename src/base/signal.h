#pragma once

#include <functional>
#include <vector>

namespace fleet {

// Tells any number of listeners, in the order in which they connected. They stay connected for as long as it lives.
template <typename... Arguments>
class Signal {
 public:
  void connect(std::function<void(Arguments...)> listener) { listeners_.push_back(std::move(listener)); }

  void emit(Arguments... arguments) const {
    for (const auto& listener : listeners_) listener(arguments...);
  }

 private:
  std::vector<std::function<void(Arguments...)>> listeners_;
};

}  // namespace fleet
