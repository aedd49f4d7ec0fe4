#include "service/providers/kubernetes/cluster_view.h"

#include "base/text.h"
#include "service/providers/kubernetes/labels.h"

namespace fleet::kubernetes {

namespace {

constexpr int64_t kMostUnshown = 64;

}  // namespace

ClusterView::ClusterView(io::Loop& loop, const Settings& settings, service::Context& context,
                         deployments::DeploymentCache& cache, ClusterProvider& provider, IsOurs is_ours)
    : settings_(settings),
      context_(context),
      cache_(cache),
      provider_(provider),
      is_ours_(std::move(is_ours)),
      ports_(settings.ports),
      namespace_watcher_(
          loop, settings, cat("/api/v1/namespaces?fieldSelector=metadata.name%3D", settings.name_space),
          {[this](const std::string&, const Json& object) { namespace_uid_ = object["metadata"]["uid"].text(); },
           [](const std::string&) {}, [this] { show_state(); }}),
      machine_watcher_(
          loop, settings, "/api/v1/nodes?",
          {[this](const std::string& name, const Json& object) {
             set_machine(name, read_machine(object, context_.now()));
           },
           [this](const std::string& name) { set_machine(name, std::nullopt); }, [this] { show_state(); }}),
      pod_watcher_(loop, settings,
                   cat("/api/v1/namespaces/", settings.name_space,
                       "/pods?labelSelector=", percent_encode(cat(kManagerLabel, "=", kManager, ",", kLaunchLabel))),
                   {[this](const std::string& name, const Json& object) { put_pod(name, object); },
                    [this](const std::string& name) { erase_pod(name); }, [this] { show_state(); }}) {
  schema::kComplaints.watch(context.store, [this](const service::Key& key) {
    complaints_[key.id] = schema::kComplaints.get(context_.store, key).value_or("");
    show_state();
  });
  state_.location = settings.location;
  // No more than can be sent within a second, so that none is withdrawn while it waits its turn.
  state_.capacity = planner::Resources::of_place(std::min(kMostUnshown, settings.requests_per_second));
  state_.cut_off_at = loop.now();
  state_.unavailable = pod_watcher_.problem();
  show_state();
}

Json ClusterView::owner() const {
  return {{"apiVersion", "v1"},
          {"kind", "Namespace"},
          {"name", settings_.name_space},
          {"uid", namespace_uid_},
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
  std::string problem;
  for (const Watcher* watcher : {&pod_watcher_, &machine_watcher_, &namespace_watcher_}) {
    if (problem.empty() || watcher->has_failed()) problem = watcher->problem();
    if (watcher->has_failed()) break;
  }
  if (problem != state_.unavailable) {
    context_.note(problem.empty() ? LogEntry{Level::info, "watching the pods in " + settings_.name_space}
                                  : LogEntry{Level::warn, "Kubernetes: " + problem});
  }
  state_.unavailable = problem;
  state_.cut_off_at = problem.empty() ? kNever : std::min(state_.cut_off_at, context_.now());
  state_.conditions.clear();
  for (const auto& [topic, words] : complaints_) state_.conditions.push_back(words);
  cache_.set_place(state_);
}

void ClusterView::put_pod(const std::string& name, const Json& object) {
  SeenPod pod = read_pod(object);
  if (const auto known = pods_.find(name);
      known != pods_.end() && (known->second.app != pod.app || known->second.facts.launch != pod.facts.launch)) {
    erase_pod(name);
  }
  ports_.hold(name, pod.host_ports);
  if (!pod.facts.machine.empty()) pods_by_machine_[pod.facts.machine].insert(name);
  show(name, pods_[name] = std::move(pod));
}

void ClusterView::erase_pod(const std::string& name) {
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
  if (machine) machines_[name] = *machine;
  const auto pods = pods_by_machine_.find(name);
  if (pods == pods_by_machine_.end() || (before && before.mapped() == machine)) return;
  for (const std::string& pod : pods->second) show(pod, pods_.at(pod));
}

// An app that we do not have may be another Discovery's.
void ClusterView::show(const std::string& name, const SeenPod& pod) {
  if (!is_ours_(pod.app)) return;
  const auto machine = machines_.find(pod.facts.machine);
  provider_.set_pod(pod.app, ServerId(name), pod.on(machine != machines_.end() ? machine->second : Machine()));
}

}  // namespace fleet::kubernetes
