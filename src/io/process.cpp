#include "io/process.h"

#include <fcntl.h>
#include <malloc.h>
#include <nss.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <csignal>
#include <cstring>
#include <filesystem>

#include "base/text.h"
#include "io/loop.h"
#include "io/output_stream.h"

namespace fleet::io {

namespace {
std::optional<rlimit> inherited_file_limit;
}  // namespace

void prepare_process() {
  // A static program crashes on loading a name service module of another glibc; these are built in.
  __nss_configure_lookup("hosts", "files dns");
  __nss_configure_lookup("passwd", "files");
  // One heap: an arena for each short-lived connection thread would only hold on to memory.
  mallopt(M_ARENA_MAX, 1);
  signal(SIGPIPE, SIG_IGN);
  // If we were started without a standard stream, no socket may take its number and receive the log.
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; ++fd) {
    if (fcntl(fd, F_GETFD) < 0) open("/", O_RDONLY);
  }
}

int finish_process(int status) {
  constexpr Millis kTimeout = 5s;
  OutputStream::out().flush(kTimeout);
  OutputStream::err().flush(kTimeout);
  return status;
}

void give_back_free_memory() { malloc_trim(0); }

void raise_open_file_limit() {
  getrlimit(RLIMIT_NOFILE, &inherited_file_limit.emplace());
  const rlimit raised{inherited_file_limit->rlim_max, inherited_file_limit->rlim_max};
  setrlimit(RLIMIT_NOFILE, &raised);
}

size_t open_file_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return limit.rlim_cur;
}

rlimit inherited_open_file_limit() { return *inherited_file_limit; }

void restore_open_file_limit() {
  if (inherited_file_limit) setrlimit(RLIMIT_NOFILE, &*inherited_file_limit);
}

std::string environment(const char* name) {
  const char* value = getenv(name);
  return value != nullptr ? value : "";
}

std::string program_beside_us(const std::string& name) {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path() / name;
}

std::string host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  gethostname(name.data(), HOST_NAME_MAX);
  return name.data();
}

Time wall_clock() { return std::chrono::floor<Millis>(std::chrono::system_clock::now()); }

Time to_wall_clock(Time time) { return time == kNever ? kNever : time + (wall_clock() - now()); }
Time from_wall_clock(Time time) { return time == kNever ? kNever : time - (wall_clock() - now()); }

uint64_t random_seed() {
  uint64_t seed = 0;
  if (getentropy(&seed, sizeof seed) != 0) abort();
  return seed;
}

std::string random_secret() {
  std::string secret;
  for (int digit = 0; digit < 48; ++digit) secret += "0123456789abcdef"[random_seed() % 16];
  return secret;
}

std::string signal_name(int signal) {
  const char* name = sigabbrev_np(signal);
  return name != nullptr ? cat("SIG", name) : cat("SIG", signal);
}

}  // namespace fleet::io
