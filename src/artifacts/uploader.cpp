#include "artifacts/uploader.h"

namespace fleet::artifacts {

namespace {

TokenBucket bandwidth_of(double limit_mbit) {
  constexpr double kBytesPerMegabit = 125'000;
  constexpr double kBurstBytes = 64 << 10;
  const double per_second = limit_mbit * kBytesPerMegabit;
  return {per_second, std::max(kBurstBytes, per_second / 50)};
}

}  // namespace

Uploader::Uploader(io::Loop& loop, Target target, const std::atomic<bool>& is_paced)
    : target_(std::move(target)),
      is_paced_(is_paced),
      bandwidth_(bandwidth_of(target_.limit_mbit.value_or(1))),
      client_(loop, target_.url, target_.url.tls ? target_.tls : nullptr),
      failure_(loop) {}

Millis Uploader::pace(size_t bytes) {
  const Millis wait = target_.limit_mbit && is_paced_ ? bandwidth_.take(io::now(), static_cast<double>(bytes)) : 0ms;
  if (wait == 0ms) sent_bytes_ += bytes;
  return wait;
}

void Uploader::send(const Spool& spool, const Artifact& artifact, net::Headers headers, Done done) {
  send_part(spool, artifact.id, 0, artifact.size,
            {.method = "POST", .target = target_.url.target, .headers = std::move(headers)},
            [done = std::move(done)](const Result<net::HttpAnswer>& answer) {
              done(answer ? Result<int>(answer->status) : answer.error());
            });
}

void Uploader::send_part(const Spool& spool, const std::string& id, uint64_t offset, uint64_t size,
                         net::HttpRequest request, Answered answered) {
  auto file = spool.read(id);
  if (!file) return failure_.after(0ms, [answered, error = file.error()] { answered(error); });
  file_ = std::move(*file);
  sent_bytes_ = 0;
  request.file = {file_.get(), size, [this](size_t bytes) { return pace(bytes); }, offset};
  call(std::move(request), std::move(answered));
}

void Uploader::call(net::HttpRequest request, Answered answered) {
  request.timeout = target_.timeout;
  client_.send(std::move(request), [this, answered = std::move(answered)](const Result<net::HttpAnswer>& answer) {
    file_ = {};
    answered(answer);
  });
}

}  // namespace fleet::artifacts
