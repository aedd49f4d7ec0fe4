#include "ctl/evidence.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <cstdlib>
#include <filesystem>

#include "ctl/request.h"
#include "io/fd.h"

namespace fleet::ctl {

namespace {

// For its owner alone, and under its name only once it is whole.
Result<> download(Client& client, const std::string& from, const std::string& path) {
  std::string draft = path + ".XXXXXX";
  const io::Fd file(mkostemp(draft.data(), O_CLOEXEC));
  if (!file) return io::system_error("cannot write ", path);
  Result<> written;
  Result<> outcome = client.read_bytes(from, [&](std::string_view bytes) {
    if (written && !io::write_all(file.get(), bytes)) written = io::system_error("cannot write ", path);
  });
  if (outcome) outcome = written;
  if (outcome && rename(draft.c_str(), path.c_str()) != 0) outcome = io::system_error("cannot write ", path);
  if (!outcome) unlink(draft.c_str());
  return outcome;
}

}  // namespace

// In a few rows, each with the worst of its samples, so that a short spike still shows.
std::string describe_samples(const Json& match) {
  constexpr size_t kMostRows = 12;
  const Json& samples = match["samples"];
  const size_t count = samples["seconds"].items().size();
  if (count == 0) return "";
  const size_t step = (count + kMostRows - 1) / kMostRows;
  std::vector<Row> rows{{"UNTIL", "PLAYERS", "CPU %", "THREAD %", "WAIT %", "MEMORY MB", "DROPPED"}};
  for (size_t first = 0; first < count; first += step) {
    const size_t end = std::min(first + step, count);
    const int64_t until = match["startedAt"].integer() + (1000 * samples["seconds"].items()[end - 1].integer());
    Row& row = rows.emplace_back(Row{date_of(until)});
    for (const std::string_view key :
         {"players", "cpuPercent", "threadPercent", "waitPercent", "memoryMb", "droppedPackets"}) {
      const Json::Array& column = samples[key].items();
      int64_t figure = 0;
      for (size_t at = first; at < std::min(end, column.size()); ++at) {
        figure = key == "droppedPackets" ? figure + column[at].integer() : std::max(figure, column[at].integer());
      }
      row.push_back(column.empty() ? "-" : cat(figure));
    }
  }
  return "\n" + table(rows);
}

Result<> print_match_log(Client& client, const std::string& id, Output output) {
  std::string unread;
  return client.read_bytes(match_path(id) + "/log", [&](std::string_view bytes) {
    unread += bytes;
    const size_t whole = unread.rfind('\n') + 1;
    if (whole == 0) return;
    std::string text;
    for (const std::string_view line : split(std::string_view(unread).substr(0, whole - 1), '\n')) {
      text += (output.json ? Json{{"line", line}}.dump() : printable(line)) + "\n";
    }
    print(text);
    unread.erase(0, whole);
  });
}

// All that can be had is saved, though a part is refused.
Result<> save_match(Client& client, const Json& match, const std::string& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) return Error{cat("cannot make ", folder, ": ", error.message())};
  const auto earlier = read_json_file(folder + "/match.json");
  if (earlier && (*earlier)["allocationId"] != match["allocationId"]) {
    return Error{folder + " holds another match: name another folder"};
  }
  Result<> outcome = io::replace_file(folder + "/match.json", match.without("error").pretty() + "\n");
  if (!outcome) return outcome;
  tell(cat("saved ", folder, "/match.json"));
  for (const auto& [kind, kept] : match["kept"].members()) {
    if (kept.is_null()) {
      if (match["outcome"] == "crashed") {
        tell(cat("it has no ", kind, " so far; the config's keep.", kind, " says whether one is kept"));
      }
      continue;
    }
    if (!kept["problem"].is_null()) {
      tell(cat("it has no ", kind, ": ", kept["problem"].text()));
      continue;
    }
    const std::string name = kind == "core" ? "core" : "log";
    const std::string path = cat(folder, "/", name);
    const Result<> saved = download(client, cat(match_path(match["allocationId"].text()), "/", name), path);
    tell(saved ? cat("saved ", path) : cat("its ", name, ": ", saved.error().message));
    if (!saved) outcome = Error{"not all of the match was saved"};
  }
  return outcome;
}

}  // namespace fleet::ctl
