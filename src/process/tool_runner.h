#pragma once

#include <atomic>
#include <list>

#include "io/loop.h"
#include "io/thread.h"
#include "process/output_of.h"

namespace fleet::process {

// Runs tools side by side, each from a thread of its own, and answers on the loop. Its end kills them.
class ToolRunner {
 public:
  using Answer = std::function<void(const Result<std::string>&)>;

  ToolRunner(io::Loop& loop, Millis timeout) : loop_(loop), timeout_(timeout) {}
  ~ToolRunner() {
    is_stopping_ = true;
    for (std::thread& thread : threads_) thread.join();
  }

  void run(std::vector<std::string> arguments, std::string input, const Answer& answer) {
    const auto thread = threads_.emplace(threads_.end());
    *thread = io::start_thread([this, thread, answer, arguments = std::move(arguments), input = std::move(input)] {
      loop_.post([this, thread, answer,
                  output = output_of(
                      arguments, timeout_, [this] { return !is_stopping_; }, {}, input)] {
        thread->join();
        threads_.erase(thread);
        answer(output);
      });
    });
    if (thread->joinable()) return;
    threads_.erase(thread);
    loop_.post([answer] { answer(Error{"cannot start a thread"}); });
  }

 private:
  io::Loop& loop_;
  const Millis timeout_;
  std::atomic<bool> is_stopping_ = false;
  std::list<std::thread> threads_;
};

}  // namespace fleet::process
