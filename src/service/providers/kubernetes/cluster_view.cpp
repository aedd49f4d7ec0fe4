#include "service/providers/kubernetes/cluster_view.h"

#include "base/text.h"
#include "net/sha256.h"
#include "service/providers/kubernetes/labels.h"

namespace fleet::kubernetes {

namespace {

constexpr int64_t kMostUnshown = 64;

// As an agent has it at the end of its token. Empty if no header could carry it, or if it is so short that a pod's
// reader could guess it from the token's hash.
std::string read_key(const Json& secret) {
  constexpr size_t kShortest = 32;
  constexpr size_t kLongest = 256;
  const std::string text = net::from_base64(secret["data"][kKeyEntry].text()).value_or("");
  const std::string key = text.substr(0, text.find_last_not_of(" \r\n") + 1);
  return is_word(key, "+/=_-", kShortest, kLongest) ? key : "";
}

}  // namespace

ClusterView::Namespace::Namespace(io::Loop& loop, ClusterView& view, const std::string& name)
    : pod_watcher(loop, view.settings_,
                  cat("/api/v1/namespaces/", name,
                      "/pods?labelSelector=", percent_encode(cat(kManagerLabel, "=", kManager, ",", kLaunchLabel))),
                  {std::bind_front(&ClusterView::put_pod, &view, name),
                   std::bind_front(&ClusterView::erase_pod, &view, name), [&view] { view.show_state(); }}),
      own_watcher(loop, view.settings_, cat("/api/v1/namespaces?fieldSelector=metadata.name%3D", name),
                  {[this](const std::string&, const Json& object) { uid = object["metadata"]["uid"].text(); },
                   [](const std::string&) {}, [&view] { view.show_state(); }}),
      key_watcher(loop, view.settings_,
                  cat("/api/v1/namespaces/", name, "/secrets?fieldSelector=metadata.name%3D", kKeySecret),
                  {[&view, name](const std::string&, const Json& secret) { view.set_key(name, read_key(secret)); },
                   [&view, name](const std::string&) { view.set_key(name, ""); }, [&view] { view.show_state(); }}) {}

ClusterView::ClusterView(io::Loop& loop, const Settings& settings, service::Context& context,
                         deployments::DeploymentCache& cache, ClusterProvider& provider, IsOurs is_ours)
    : settings_(settings),
      context_(context),
      cache_(cache),
      provider_(provider),
      is_ours_(std::move(is_ours)),
      ports_(settings.ports),
      machine_watcher_(
          loop, settings, "/api/v1/nodes?",
          {[this](const std::string& name, const Json& object) {
             set_machine(name, read_machine(object, context_.now()));
           },
           [this](const std::string& name) { set_machine(name, std::nullopt); }, [this] { show_state(); }}) {
  for (const auto& [app, name] : settings.namespaces) namespaces_.try_emplace(name, loop, *this, name);
  if (const std::string& name = settings.name_space; !name.empty()) namespaces_.try_emplace(name, loop, *this, name);
  schema::kComplaints.watch(context.store, [this](const service::Key& key) {
    complaints_[key.id] = schema::kComplaints.get(context_.store, key).value_or("");
    show_state();
  });
  state_.location = settings.location;
  // No more than can be sent within a second, so that none is withdrawn while it waits its turn.
  state_.capacity = planner::Resources::of_place(std::min(kMostUnshown, settings.requests_per_second));
  state_.cut_off_at = loop.now();
  state_.unavailable = machine_watcher_.problem();
  show_state();
}

std::string ClusterView::key_in(const std::string& name_space) const {
  const auto found = namespaces_.find(name_space);
  return found == namespaces_.end() ? "" : found->second.key;
}

const SeenPod* ClusterView::find(const ServerId& id) const {
  const auto found = pods_.find(id.str());
  return found == pods_.end() ? nullptr : &found->second;
}

Json ClusterView::owner(const std::string& name_space) const {
  return {{"apiVersion", "v1"},
          {"kind", "Namespace"},
          {"name", name_space},
          {"uid", namespaces_.at(name_space).uid},
          {"controller", true}};
}

void ClusterView::complain(std::string_view topic, const std::string& words) {
  const service::Key key = schema::kComplaints.key("", std::string(topic));
  const std::string complaint = cat("Kubernetes does not let us ", topic, " pods: ", words);
  if (!words.empty() && complaints_[key.id] != complaint) context_.note({Level::warn, complaint});
  if (words.empty()) return context_.store.commit(service::Transaction().erase(key), nullptr);
  schema::kComplaints.save(context_.store, key, complaint);
}

void ClusterView::show_state() {
  std::vector<const Watcher*> watchers;
  std::vector<std::string> names;
  for (const auto& [name, one] : namespaces_) {
    names.push_back(name);
    watchers.insert(watchers.end(), {&one.pod_watcher, &one.own_watcher});
    if (!one.key_watcher.is_forbidden()) watchers.push_back(&one.key_watcher);  // An older role does not allow it.
  }
  watchers.push_back(&machine_watcher_);
  std::string problem;
  for (const Watcher* watcher : watchers) {
    if (problem.empty() || watcher->has_failed()) problem = watcher->problem();
    if (watcher->has_failed()) break;
  }
  if (problem != state_.unavailable) {
    context_.note(problem.empty() ? LogEntry{Level::info, "watching the pods in " + join(names, ", ")}
                                  : LogEntry{Level::warn, "Kubernetes: " + problem});
  }
  state_.unavailable = problem;
  if (problem.empty() && !state_.connected()) state_.reached_at = context_.now();
  state_.cut_off_at = problem.empty() ? kNever : std::min(state_.cut_off_at, context_.now());
  state_.conditions.clear();
  for (const auto& [topic, words] : complaints_) state_.conditions.push_back(words);
  cache_.set_place(state_);
}

void ClusterView::put_pod(const std::string& name_space, const std::string& name, const Json& object) {
  SeenPod pod = read_pod(object);
  pod.facts.name_space = name_space;
  // An app's earlier pods may be in the shared namespace, but none is in another app's.
  if (name_space != settings_.namespace_of(pod.app) && name_space != settings_.name_space) pod.app.clear();
  if (const SeenPod* known = find(ServerId(name))) {
    if (known->facts.name_space != name_space) return;
    if (known->app != pod.app || known->facts.launch != pod.facts.launch) erase_pod(name_space, name);
  }
  ports_.hold(name, pod.host_ports);
  if (!pod.facts.machine.empty()) pods_by_machine_[pod.facts.machine].insert(name);
  show(name, pods_[name] = std::move(pod));
}

void ClusterView::erase_pod(const std::string& name_space, const std::string& name) {
  if (const SeenPod* known = find(ServerId(name)); known == nullptr || known->facts.name_space != name_space) return;
  const SeenPod pod = pods_.extract(name).mapped();
  ports_.hold(name, {});
  if (const auto found = pods_by_machine_.find(pod.facts.machine); found != pods_by_machine_.end()) {
    found->second.erase(name);
    if (found->second.empty()) pods_by_machine_.erase(found);
  }
  if (cache_.all().contains(pod.app)) provider_.set_pod(pod.app, ServerId(name), std::nullopt);
}

void ClusterView::set_machine(const std::string& name, std::optional<Machine> machine) {
  const auto before = machines_.extract(name);
  if (before && machine && machine->cut_off_at != kNever) {
    machine->cut_off_at = std::min(machine->cut_off_at, before.mapped().cut_off_at);
  }
  leaving_.erase(name);
  if (machine) machines_[name] = *machine;
  if (machine && machine->is_being_deleted && machine->leaving_taints.empty()) leaving_.insert(name);
  const auto pods = pods_by_machine_.find(name);
  if (pods == pods_by_machine_.end() || (before && before.mapped() == machine)) return;
  for (const std::string& pod : pods->second) show(pod, pods_.at(pod));
}

void ClusterView::set_key(const std::string& name_space, std::string key) {
  std::string& known = namespaces_.at(name_space).key;
  if (known == key) return;
  known = std::move(key);
  for (const auto& [name, pod] : pods_) {
    if (pod.facts.name_space == name_space) show(name, pod);
  }
}

// An app that we do not have may be another Discovery's.
void ClusterView::show(const std::string& name, const SeenPod& pod) {
  if (!is_ours_(pod.app)) return;
  const auto machine = machines_.find(pod.facts.machine);
  Pod facts = pod.on(machine != machines_.end() ? machine->second : Machine());
  facts.has_stale_key = pod.was_made_for_another(key_in(facts.name_space));
  provider_.set_pod(pod.app, ServerId(name), facts);
}

}  // namespace fleet::kubernetes
