#pragma once

#include "io/worker.h"
#include "service/files/storage.h"

namespace fleet::files {

// Keeps the waits for a disk or a bucket off the loop. Its thread starts with its first job, since many fleets have no
// files.
class StorageThread {
 public:
  StorageThread(Scheduler& loop, Storage::Open open) : loop_(loop), open_(std::move(open)) {}

  // `work` takes the Storage and gives a Result, on the thread. `done` takes that on the loop, and is destroyed there.
  template <typename Work, typename Done>
  void run(const Work& work, Done done) {
    using Outcome = std::invoke_result_t<Work, Storage&>;
    if (const Result<> ready = start(); !ready) {
      return loop_.post([done, error = ready.error()] { done(Outcome(error)); });
    }
    worker_->loop().post([this, work, held = std::make_shared<Done>(std::move(done))]() mutable {
      loop_.post([outcome = work(*storage_), last = std::move(held)]() mutable { (*last)(std::move(outcome)); });
    });
  }

 private:
  Result<> start() {
    if (!open_) {
      return Error{
          "Discovery has nowhere to keep files: with this store it needs --files, and for several instances "
          "the same bucket or shared folder",
          "no_files"};
    }
    if (!storage_) storage_ = open_();
    if (!worker_ || !worker_->started()) worker_.emplace();
    return worker_->started();
  }

  Scheduler& loop_;
  const Storage::Open open_;
  std::unique_ptr<Storage> storage_;
  std::optional<io::Worker> worker_;
};

}  // namespace fleet::files
