#include "sdk_grpc/service.h"

#include <algorithm>

#include "sdk/status.h"
#include "sdk_grpc/methods.h"

namespace fleet::sdk_grpc {

namespace {

class SdkRpc final : public grpc::Rpc {
 public:
  SdkRpc(const Host& host, const Method& method)
      : Rpc(method.shape, kMaxMessageBytes),
        loop_(host.loop),
        method_(method),
        call_(host.access, host.watchers, [this] { return is_stale_; }) {}

  void fence() override {
    is_stale_ = shape() != Shape::pings;
  }  // A ping is a call of its own, whenever its stream began.

 private:
  Result<> handle(std::string_view message) override {
    Result<Reply> reply = invoke(method_, call_, message);
    if (!reply) return reply.error();
    after_sending = std::move(reply->after_sending);
    if (shape() == Shape::unary) answer(std::move(reply->message));
    if (shape() != Shape::feed) return {};
    watcher_ = std::move(reply->watcher);
    wake_.emplace(loop_, watcher_->wake_fd());
    await_view();
    return {};
  }

  SharedBytes next_of_feed() override {
    const session::SharedView view = watcher_->pop();
    return view ? message_of(view) : nullptr;
  }

  void await_view() {
    wake_->when_readable([this] {
      watcher_->clear_wake();
      if (watcher_->is_cut_off()) return tell(News::cut_off);
      await_view();
      tell(News::more_to_read);
    });
  }

  io::Loop& loop_;
  const Method& method_;
  const sdk::Call call_;
  bool is_stale_ = false;
  std::shared_ptr<sdk::Watcher> watcher_;
  std::optional<io::FdWatch> wake_;
};

}  // namespace

grpc::Service make_service(const Host& host) {
  const auto open = [host](const grpc::Head& head, const net::CertificateChain&) -> Result<std::shared_ptr<grpc::Rpc>> {
    host.count_call();
    const auto method = std::ranges::find(methods(), head.path, &Method::path);
    if (method == methods().end()) return Error{"the SDK has no such method", "unimplemented"};
    return {std::make_shared<SdkRpc>(host, *method)};
  };
  const auto code_of = [host](const Error& error) {
    return static_cast<int>(sdk::status_of(error, sdk::Call(host.access, host.watchers, nullptr).profile()).grpc);
  };
  return {open, code_of, "The REST API is on the port in AGONES_SDK_HTTP_PORT."};
}

}  // namespace fleet::sdk_grpc
