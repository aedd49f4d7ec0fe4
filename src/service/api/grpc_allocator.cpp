#include "service/api/grpc_allocator.h"

#include "grpc/protobuf.h"
#include "service/api/agones_allocation.h"
#include "service/api/allocator_messages.h"

namespace fleet::api {

class GrpcAllocator::Allocate final : public grpc::Rpc, public std::enable_shared_from_this<Allocate> {
 public:
  Allocate(GrpcAllocator& owner, Principal principal, std::string key)
      : Rpc(Shape::unary, net::HttpServer::kMaxBodyBytes),
        owner_(owner),
        principal_(std::move(principal)),
        key_(std::move(key)) {}

 private:
  Result<> handle(std::string_view message) override {
    if (owner_.is_draining_) return Error{"this instance is stopping", "shutting_down"};
    // Its token may have gone from the config since its headers came.
    if (!owner_.discovery_.is_still_good(principal_.app, principal_.credential, may::kAllocate)) {
      return Error{"this token or certificate is no longer listed", "unauthenticated"};
    }
    const Result<Json> request = read_allocation_request(message);
    if (!request) return request.error();
    owner_.api_.count_studios_call(principal_);
    ++owner_.unanswered_;
    const auto reply = [&owner = owner_, call = weak_from_this()](const Result<Json>& outcome) {
      if (const auto self = call.lock()) {
        self->answer(outcome
                         ? Result<grpc::SharedBytes>(std::make_shared<std::string>(write_allocation_response(*outcome)))
                         : outcome.error());
      }
      owner.note_answer();
    };
    Warnings none;
    allocate_as_agones(owner_.discovery_, {principal_, key_, *request, none},
                       {reply, [call = weak_from_this()] { return !call.expired(); }});
    return {};
  }

  GrpcAllocator& owner_;
  const Principal principal_;
  const std::string key_;
};

class GrpcAllocator::HealthCheck final : public grpc::Rpc {
 public:
  static constexpr size_t kMaxBytes = 256;

  explicit HealthCheck(const GrpcAllocator& owner) : Rpc(Shape::unary, kMaxBytes), owner_(owner) {}

 private:
  Result<> handle(std::string_view /*message*/) override {
    constexpr int kServing = 1;
    constexpr int kNotServing = 2;
    const bool serves = !owner_.is_draining_ && owner_.discovery_.service.context.store.available();
    answer(grpc::SharedBytes(
        std::make_shared<std::string>(grpc::Writer().integer(1, serves ? kServing : kNotServing).bytes())));
    return {};
  }

  const GrpcAllocator& owner_;
};

Result<const Principal*> GrpcAllocator::admit(std::string_view bearer, const net::CertificateChain& client) const {
  auto principal = discovery_.apps().identify(bearer, client);
  if (principal && !may::kAllocate.admits(**principal)) return Error{"this token lacks the allocate scope", "scope"};
  return principal;
}

grpc::Service GrpcAllocator::service() {
  const auto open = [this](const grpc::Head& head,
                           const net::CertificateChain& client) -> Result<std::shared_ptr<grpc::Rpc>> {
    if (head.path == "/grpc.health.v1.Health/Check") return {std::make_shared<HealthCheck>(*this)};
    if (head.path != "/allocation.AllocationService/Allocate") {
      return Error{"this port serves allocation.AllocationService/Allocate and grpc.health.v1.Health/Check",
                   "unimplemented"};
    }
    const auto principal = admit(bearer_in(head.authorization), client);
    if (!principal) return principal.error();
    // More than is allowed is kept, so that it is refused and not cut.
    return {std::make_shared<Allocate>(*this, **principal, head.idempotency_key.substr(0, kMaxIdLength + 1))};
  };
  return {open, [](const Error& error) { return agones_status_of(error).code; }, "The REST API is on --listen."};
}

void GrpcAllocator::note_answer() {
  if (--unanswered_ == 0 && drained_) std::exchange(drained_, nullptr)();
}

void GrpcAllocator::drain(Task drained) {
  is_draining_ = true;
  if (unanswered_ == 0) return drained();
  drained_ = std::move(drained);
}

}  // namespace fleet::api
