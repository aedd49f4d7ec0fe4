#include "node/ankor/uploads/event_log.h"

#include <algorithm>

#include "base/text.h"
#include "io/loop.h"

namespace fleet::node::ankor {

namespace {

constexpr size_t kMaxFileBytes = wire::kMaxPostBytes - 80;  // The rest is for the launch's id.

struct Lines {
  std::vector<std::string_view> events;
  int64_t receipted = 0;
};

Lines read_lines(std::string_view text) {
  Lines lines;
  for (const std::string_view line : split(text, '\n')) {
    if (line.starts_with('{')) lines.events.push_back(line);
    if (line.starts_with('#')) lines.receipted = parse_integer(line.substr(1)).value_or(0);
  }
  return lines;
}

std::string line_of(int64_t seq, std::string event) {
  std::ranges::replace(event, '\n', ' ');  // In JSON it can only be white space.
  return cat(R"({"seq":)", seq, R"(,"event":)", event, "}\n");
}

}  // namespace

Result<EventLog> EventLog::open(const std::string& path) {
  auto spool = artifacts::Spool::open(path);
  if (!spool) return spool.error();
  EventLog log(std::move(*spool));
  for (const auto& [file, artifact] : log.spool_.artifacts()) {
    if (!wire::is_uuid(artifact.allocation.str()) || !parse_integer(artifact.name)) {
      return Error{cat(path, "/", file, ".json is damaged, so it is not known whose events lie beside it")};
    }
    Stream& stream = log.streams_[wire::LaunchId(artifact.allocation.str())];
    stream.files.push_back(file);
    stream.written_at = std::max(stream.written_at, artifact.modified_at);
  }
  for (auto& [id, stream] : log.streams_) {
    if (const Result<> loaded = log.load(stream); !loaded) return loaded.error();
  }
  return log;
}

Result<> EventLog::load(Stream& stream) {
  for (const std::string& file : {stream.files.front(), stream.files.back()}) {
    auto text = spool_.contents(file);
    if (!text) return text.error();
    text->resize(text->rfind('\n') + 1);  // A line that was cut short was never acknowledged.
    spool_.ignore_bytes_past(file, text->size());
    const Lines lines = read_lines(*text);
    if (file == stream.files.front()) stream.receipted = std::max(first_in(file), lines.receipted);
    stream.stored = first_in(file) + std::ssize(lines.events);
  }
  return {};
}

int64_t EventLog::first_in(const std::string& file) const { return *parse_integer(spool_.artifacts().at(file).name); }

Result<> EventLog::add_file(const wire::LaunchId& id, Stream& stream) {
  artifacts::Artifact file{.name = cat(stream.stored), .allocation = AllocationId(id.str()), .spooled_at = io::now()};
  if (Result<> added = spool_.add(file); !added) return added;
  stream.files.push_back(file.id);
  return {};
}

Result<> EventLog::append(const wire::LaunchId& id, int64_t first, std::span<const std::string> events) {
  if (spool_.bytes() > kMaxBytes) return Error{"1 GiB of events wait for the controller, and no more are taken"};
  Stream& stream = streams_.try_emplace(id, Stream{.receipted = first, .stored = first}).first->second;
  stream.written_at = io::now();
  while (stream.stored < first + std::ssize(events)) {
    std::string lines;
    int64_t end = stream.stored;
    for (; !stream.files.empty() && end < first + std::ssize(events); ++end) {
      const std::string line = line_of(end, events[end - first]);
      const size_t size = spool_.artifacts().at(stream.files.back()).size + lines.size();
      const auto count = static_cast<size_t>(end - first_in(stream.files.back()));
      if (count >= wire::kMaxPostedEvents || (count > 0 && size + line.size() > kMaxFileBytes)) break;
      lines += line;
    }
    Result<> written =
        lines.empty() ? add_file(id, stream) : spool_.append(stream.files.back(), lines, io::Lasts::a_power_cut);
    if (!written) return written;
    stream.stored = end;
  }
  receipt(id, stream.receipted);  // For a file that is no longer the last.
  return {};
}

Result<EventLog::Batch> EventLog::oldest(const wire::LaunchId& id) const {
  const Stream& stream = streams_.at(id);
  // A file that has been receipted may still be there, after a crash.
  const auto file =
      std::prev(std::ranges::find_if(stream.files, [&](const auto& one) { return first_in(one) > stream.receipted; }));
  const auto text = spool_.contents(*file);
  if (!text) return text.error();
  Batch batch{.end = first_in(*file)};
  for (const std::string_view event : read_lines(*text).events) {
    if (batch.end++ >= stream.receipted) batch.frames += cat(batch.frames.empty() ? "" : ",", event);
  }
  if (batch.frames.empty()) return Error{cat("event ", stream.receipted, " is missing from the spool")};
  return batch;
}

void EventLog::receipt(const wire::LaunchId& id, int64_t end) {
  Stream& stream = streams_.at(id);
  for (; stream.files.size() > 1 && first_in(stream.files[1]) <= end; stream.files.pop_front()) {
    spool_.remove(stream.files.front());
  }
  const bool has_advanced = end != stream.receipted;
  stream.receipted = end;
  // The receipt need not survive a power cut: without it, the events are only posted again.
  if (has_advanced && first_in(stream.files.front()) < end) {
    std::ignore = spool_.append(stream.files.front(), cat("#", end, "\n"), io::Lasts::a_crash);
  }
}

void EventLog::remove(const wire::LaunchId& id) {
  const auto gone = streams_.extract(id);
  for (const std::string& file : gone.mapped().files) spool_.remove(file);
}

}  // namespace fleet::node::ankor
