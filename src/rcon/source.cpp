// Valve's RCON over TCP: little-endian size, id and type, then the body and two NULs.

#include "rcon/dialect.h"

namespace fleet::rcon {

namespace {

using End = config::SourceQuirks::End;
using namespace std::string_view_literals;

enum Type : uint8_t { value = 0, command_or_verdict = 2, login = 3 };
constexpr int32_t kRefusedId = -1;
constexpr size_t kHeaderBytes = 12;
constexpr int32_t kSmallestSize = 10;
constexpr std::string_view kTerminator = "\0\0"sv;

std::string packet(int32_t id, Type type, std::string_view body) {
  std::string bytes;
  for (const uint32_t field :
       {static_cast<uint32_t>(body.size() + kSmallestSize), static_cast<uint32_t>(id), uint32_t{type}}) {
    for (int shift = 0; shift < 32; shift += 8) bytes += static_cast<char>(field >> shift);
  }
  return bytes.append(body).append(kTerminator);
}

int32_t field_at(std::string_view bytes, size_t offset) {
  uint32_t field = 0;
  for (size_t i = 0; i < 4; ++i) field |= uint32_t{static_cast<unsigned char>(bytes[offset + i])} << (8 * i);
  return static_cast<int32_t>(field);
}

class Source final : public Dialect {
 public:
  Source(std::string password, config::SourceQuirks quirks) : password_(std::move(password)), quirks_(quirks) {}

  NextStep ask(const std::string& command) override {
    command_ = command;
    if (phase_ == Phase::idle) return send_command();
    return {.send = {packet(id_, login, password_)}};
  }

  NextStep receive(std::string_view bytes) override {
    input_ += bytes;
    NextStep turn;
    std::string_view rest = input_;
    while (rest.size() >= kHeaderBytes && !turn.outcome) {
      const int32_t size = field_at(rest, 0);
      if (size < kSmallestSize || std::cmp_greater(size, kMaxAnswerBytes)) {
        return nonsense("something that is not Source RCON");
      }
      size_t length = static_cast<size_t>(size) + 4;
      // Palworld overstates the size when a name is not ASCII, so the rest would never come.
      if (quirks_.overstates_size) length = std::min(length - 2, rest.find(kTerminator, kHeaderBytes)) + 2;
      if (rest.size() < length) break;
      take_packet(field_at(rest, 4), field_at(rest, 8), rest.substr(kHeaderBytes, length - kHeaderBytes - 2), turn);
      rest.remove_prefix(length);
    }
    input_.erase(0, input_.size() - rest.size());
    turn.silence_ends_answer = phase_ == Phase::answering && !has_mirrored_ && input_.empty();
    return turn;
  }

  std::string take_answer() override {
    phase_ = Phase::idle;
    return std::exchange(answer_, {});
  }

 private:
  enum class Phase : uint8_t { logging_in, idle, asked, answering };

  int32_t marker_id() const { return id_ + 1; }

  NextStep send_command() {
    id_ = (id_ % 1'000'000) + 2;
    phase_ = Phase::asked;
    return {.send = {packet(id_, command_or_verdict, command_)}, .sent_command = true};
  }

  void take_packet(int32_t id, int32_t type, std::string_view body, NextStep& turn) {
    if (phase_ == Phase::idle) return;
    if (id == kRefusedId && (phase_ == Phase::logging_in || quirks_.echoes_ids)) {
      turn = refused();
    } else if (phase_ == Phase::logging_in) {
      if (type == command_or_verdict) turn = send_command();  // An empty value may come first.
    } else if (quirks_.echoes_ids && id == marker_id()) {
      has_mirrored_ = true;
      turn.outcome = take_answer();
    } else if (id == id_ || !quirks_.echoes_ids) {  // Others are keep-alives, or the tail of an earlier mirror.
      answer_ += body;
      // The end marker waits for the first answer, since Minecraft hangs up on two packets back to back.
      const bool first = phase_ == Phase::asked;
      phase_ = Phase::answering;
      if (first && quirks_.end != End::quiet) turn.send.push_back(packet(marker_id(), value, ""));
      if (answer_.size() > kMaxAnswerBytes) turn = too_long();
    }
  }

  std::string password_;
  config::SourceQuirks quirks_;
  Phase phase_ = Phase::logging_in;
  int32_t id_ = 1;
  bool has_mirrored_ = false;  // From then on, a pause in a long answer is not taken for its end.
  std::string command_;
  std::string input_;
  std::string answer_;
};

}  // namespace

std::unique_ptr<Dialect> make_source(std::string password, config::SourceQuirks quirks) {
  return std::make_unique<Source>(std::move(password), quirks);
}

}  // namespace fleet::rcon
