#pragma once

#include <stop_token>

#include "service/files/catalog.h"
#include "service/files/storage_thread.h"

namespace fleet::files {

// Matches' logs and cores. Each lies in compressed parts, and the store has no record of it: the history names it, and
// it goes by its age. So any instance can take any part, and sweeps may overlap.
class Evidence {
 public:
  static constexpr size_t kMaxWrites = 32;  // That wait.
  static constexpr Millis kSweepPeriod = 1h;

  struct File {
    std::string app;
    std::string server;
    std::string id;  // As that server's agent chose it.
    std::string kind;

    std::string path_of(int64_t part) const;
  };

  template <typename T = std::monostate>
  using Done = std::function<void(const Result<T>&)>;

  Evidence(service::Context& context, Catalog& catalog, const Storage::Open& storage);
  ~Evidence() { stop_.request_stop(); }

  void write(const File& file, int64_t part, std::string_view bytes, const Done<>& done);  // `bytes` must last.
  void read(const File& file, int64_t part, const Done<std::string>& done);

 private:
  struct App {
    int64_t unswept_bytes = 0;
    bool is_being_swept = false;
  };

  void sweep_all();
  void sweep_if_full(const std::string& app);
  void sweep(const std::string& app);

  service::Context& context_;
  Catalog& catalog_;
  std::map<std::string, App> apps_;
  size_t writes_ = 0;
  std::stop_source stop_;
  StorageThread transfers_;
  StorageThread sweeps_;
  Timer timer_{context_.scheduler};
};

}  // namespace fleet::files
