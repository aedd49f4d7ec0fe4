// Pushing a build into Discovery's files. `fleetctl push` is the one client.

#include "base/text.h"
#include "service/api/handlers.h"
#include "wire/blobs.h"

namespace fleet::api {

namespace {

struct BegunPush {
  const files::Pushes::Begun& begun = kBlank<files::Pushes::Begun>;

  static void fields(auto& self, auto& field) {
    field("pushId", self.begun.id);
    field(about("generation", "Begins the name of each blob that it writes"), self.begun.generation);
    field(about("builds", "Those whose chunks it may use"), describe_builds(self.begun.builds));
    field(about("blobs", "The sizes of the stored ones that it may use"),
          Passed<wire::ByName<int64_t>>{self.begun.blobs});
  }
};

using Upload = Only<"upload", std::optional<Passed<AnyObject>>>;
using Stored = Only<"stored", Always<true>>;

std::string read_sha256(const Field& field) {
  if (!is_sha256(field.json().text())) field.fail("must be 64 hex digits");
  return field.json().text();
}

void begin_push(const ApiCall& call) {
  const auto build = call.read([](const Field& body) { return read_sha256(body["id"]); });
  if (!build) return;
  call.discovery.files.pushes.begin(call.app, *build, [call](const Result<files::Pushes::Begun>& begun) {
    if (!begun) return call.answer(begun.error());
    call.answer(BegunPush{*begun});
  });
}

void announce_blob(const ApiCall& call) {
  const auto blob = call.read([](const Field& body) {
    return std::pair(read_sha256(body["sha256"]), static_cast<size_t>(body["size"].integer(1, wire::kMaxBlobBytes)));
  });
  if (!blob) return;
  call.discovery.files.pushes.announce(call.app, call.id, blob->first, blob->second,
                                       [answer = call.answerer()](const Result<Json>& request) {
                                         answer(request ? Json{{"upload", *request}} : request);
                                       });
}

void put_blob(const ApiCall& call) {
  if (!is_sha256(call.parts.front())) return call.refuse_input({"the path must end in the blob's SHA-256"});
  call.service.context.store.sync([call](bool available) {
    if (!available) return call.answer(store::unavailable());
    call.discovery.files.pushes.write(call.app, call.id, call.parts.front(), call.exchange->body(),
                                      call.answerer_with(Stored{}));
  });
}

void finish_push(const ApiCall& call) {
  const auto named = call.read([&](const Field& body) {
    const files::PushedBuild build{body["index"].text(1, kMaxIdLength), body["bytes"].integer(0, wire::kMaxBuildBytes),
                                   call.service.context.now()};
    if (!wire::generation_of_blob(build.index)) body["index"].fail("is no blob's name");
    return std::pair(read_sha256(body["id"]), build);
  });
  if (!named) return;
  const auto& [id, build] = *named;
  service::Audit audit = call.audit("build", "push");
  audit.target = id;
  const bool is_new = !call.discovery.files.catalog.builds(call.app).contains(id);
  const ApiCall recorded = is_new ? call.with_event(audit, {{"bytes", build.bytes}}) : call;
  call.discovery.files.pushes.finish(call.app, call.id, id, build, recorded.answerer_with(Stored{}));
}

void give_up_push(const ApiCall& call) {
  call.discovery.files.pushes.give_up(call.app, call.id, call.answerer_with(Deleted{}));
}

}  // namespace

void add_push_routes(RouteTable& table) {
  using namespace shape;
  constexpr std::string_view kRefusals = "files_full, no_files, push_expired or blob_damaged";
  table.add("beginPush", "POST", "/v1/files/pushes", may::kPush, begin_push)
      .does("Begin to push a build, and learn what is stored")
      .takes(Body::ours, record({{"id", text()}}))
      .answers<BegunPush>()
      .refuses(409, kRefusals);
  table.add("announceBlob", "POST", "/v1/files/pushes/{pushId}/blobs", may::kPush, announce_blob)
      .does("Get the url and headers with which to PUT a blob in the bucket, or null if it goes to Discovery")
      .takes(Body::ours, record({{"sha256", text()}, {"size", integer(1, wire::kMaxBlobBytes)}}))
      .answers<Upload>()
      .refuses(409, kRefusals);
  table.add("putBlob", "PUT", "/v1/files/pushes/{pushId}/blobs/{sha256}", may::kPush, put_blob)
      .does("Store the body as a blob")
      .takes(Body::unread)
      .takes_up_to(wire::kMaxBlobBytes)
      .answers<Stored>()
      .refuses(409, kRefusals);
  table.add("finishPush", "POST", "/v1/files/pushes/{pushId}/finish", may::kDeploy, finish_push)
      .does("Make a build of what has been pushed")
      .takes(Body::ours, record({{"id", text()}, {"index", text()}, {"bytes", integer(0)}}))
      .answers<Stored>()
      .refuses(409, kRefusals);
  table.add("giveUpPush", "DELETE", "/v1/files/pushes/{pushId}", may::kPush, give_up_push)
      .does("Give a push up, so that its blobs can be removed")
      .answers<Deleted>();
}

}  // namespace fleet::api
