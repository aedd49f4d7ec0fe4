#include "service/providers/kubernetes/manifest.h"

#include "base/text.h"
#include "config/placeholders.h"
#include "config/sdk_environment.h"
#include "service/planner/deployment_file.h"
#include "service/providers/kubernetes/labels.h"
#include "service/providers/kubernetes/sidecar_rights.h"
#include "wire/pod_settings.h"

namespace fleet::kubernetes {

namespace {

using wire::PodSettings;
using wire::PodTemplate;
using wire::PortPolicy;

constexpr size_t kSidecarPorts = 3;
constexpr std::string_view kPlayFabAnnotation = "fleet-discovery/gsdk-config";
constexpr std::string_view kPlayFabVolume = "fleet-agent-gsdk";
constexpr std::string_view kPlayFabFile = "gsdkConfig.json";
constexpr Seconds kUsualGrace = 1h;  // For a match on a pod that was evicted before it was marked.

// Kubernetes fills in $(NAME) in a container's words and variables.
std::string as_plain_text(std::string_view text) {
  std::string escaped;
  for (const char letter : text) escaped.append(letter == '$' ? 2 : 1, letter);
  return escaped;
}

void set_usual(Json& object, std::string_view key, Json value) {
  if (object[key].is_null()) object.set(key, std::move(value));
}

// What is not an object is left for the API server to refuse.
void set_within(Json& object, std::string_view section, std::string_view key, Json value) {
  const auto is_open = [](const Json& one) { return one.is_null() || one.as<Json::Object>() != nullptr; };
  if (is_open(object) && is_open(object[section])) object.at(section).set(key, std::move(value));
}

// There is no limit on the CPU, since throttling makes a game stutter.
void set_resources(Json& container, const wire::Size& size) {
  if (size.millicpus > 0) set_within(container.at("resources"), "requests", "cpu", cat(size.millicpus, "m"));
  if (size.memory_mb == 0) return;
  for (const char* kind : {"requests", "limits"}) {
    set_within(container.at("resources"), kind, "memory", cat(size.memory_mb, "Mi"));
  }
}

// Ours come first, so that the template's can refer to them.
void set_variables(Json& container, Json::Array variables) {
  const Json ours = variables;
  for (const Json& one : container["env"].items()) {
    if (ours.find("name", one["name"].text()).is_null()) variables.push_back(one);
  }
  container.set("env", std::move(variables));
}

Json variable(std::string_view name, std::string_view value) {
  return {{"name", name}, {"value", as_plain_text(value)}};
}

class Manifest {
 public:
  Manifest(const Settings& settings, const planner::Launch& launch, const wire::StartRequest& start_request,
           const Surroundings& surroundings)
      : settings_(settings),
        surroundings_(surroundings),
        launch_(launch),
        start_request_(start_request),
        server_(start_request.server_template),
        pod_(server_.pod.value()),
        spec_(pod_.pod_template["spec"]),
        containers_(spec_["containers"].items()) {
    // First, so that the kubelet starts it first.
    if (pod_.has_sidecar) {
      Json agent = spec_["containers"].find("name", PodTemplate::kAgentContainer);
      std::erase(containers_, agent);
      containers_.insert(containers_.begin(), agent.set("name", PodTemplate::kAgentContainer));
    }
    write_pod_settings();
  }

  Result<> assign_ports(HostPorts& range) {
    std::set<uint16_t> named;
    size_t needed = pod_settings_.sidecar && pod_settings_.shares_host_network ? kSidecarPorts : 0;
    for (const wire::PodPort& port : pod_.ports) {
      named.insert({port.container_port, port.host_port});
      if (port.policy == PortPolicy::dynamic || port.policy == PortPolicy::passthrough) ++needed;
    }
    if (const auto& own = pod_settings_.sidecar) named.insert({own->http_port, own->grpc_port, own->hook_port});
    const std::vector<uint16_t> free = range.take(start_request_.role.server.str(), needed, named);
    if (free.size() < needed) {
      return Error{cat("it needs ", needed, " host ports, which kubernetes.ports does not have")};
    }

    auto next = free.begin();
    for (wire::PodPort port : pod_.ports) {
      if (port.policy == PortPolicy::dynamic || port.policy == PortPolicy::passthrough) port.host_port = *next++;
      if (port.policy == PortPolicy::passthrough) port.container_port = port.host_port;
      declare(port);
      pod_settings_.ports.push_back(
          {port.name, port.policy == PortPolicy::none ? port.container_port : port.host_port, port.container_port});
    }
    if (next == free.end()) return {};
    auto& sidecar = *pod_settings_.sidecar;
    for (uint16_t* own : {&sidecar.http_port, &sidecar.grpc_port, &sidecar.hook_port}) {
      *own = *next++;
      declare({.protocol = wire::PortProtocol::tcp,
               .container_port = *own,
               .host_port = *own,
               .container = std::string(PodTemplate::kAgentContainer)});
    }
    return {};
  }

  Result<> prepare_game() {
    const auto& sidecar = pod_settings_.sidecar;
    config::Placeholders known{.id = start_request_.role.server.str(),
                               .sdk_port = sidecar ? sidecar->http_port : usual_sdk_port_};
    for (const PodSettings::Port& port : pod_settings_.ports) known.ports.emplace_back(port.name, port.local);
    Json::Array variables = sidecar ? sdk_variables() : agents_variables();
    for (const auto& [name, value] : introduce_sidecar()) {
      if (!server_.env.contains(name)) variables.push_back(variable(name, value));
    }
    for (const auto& [name, text] : server_.env) {
      const auto filled = known.fill(text);
      if (!filled) return Error{cat("env.", name, " ", filled.error().message)};
      variables.push_back(variable(name, *filled));
    }
    Json& game = container(pod_.container);
    set_variables(game, std::move(variables));
    set_usual(game, "terminationMessagePolicy", "FallbackToLogsOnError");
    set_resources(game, server_.resources.size);

    Json command;
    for (const std::string& word : server_.command) {
      const auto filled = known.fill(word);
      if (!filled) return Error{"command " + filled.error().message};
      command.push(as_plain_text(*filled));
    }
    if (command.is_null()) return {};
    pod_settings_.sidecar ? game.set("command", command).set("args", nullptr) : game.set("args", command);
    return {};
  }

  // As on Agones, any container may call the SDK.
  void prepare_helpers() {
    const Json::Array variables = sdk_variables();
    const auto prepare = [&](Json& one) {
      const std::string& name = one["name"].text();
      if (name.empty() || name == pod_.container || name == PodTemplate::kAgentContainer) return;
      if (!variables.empty()) set_variables(one, variables);
      set_usual(one, "terminationMessagePolicy", "FallbackToLogsOnError");
    };
    std::ranges::for_each(containers_, prepare);
    Json::Array first = spec_["initContainers"].items();
    std::ranges::for_each(first, prepare);
    if (!first.empty()) spec_.set("initContainers", std::move(first));
  }

  void prepare_sidecar() {
    if (!pod_settings_.sidecar) return;
    Json& agent = container(PodTemplate::kAgentContainer);
    set_variables(agent, agents_variables());
    set_usual(agent, "image", settings_.agent_image);
    set_usual(agent, "command", Json::array().push("/fleet-agent"));
    set_usual(agent, "terminationMessagePolicy", "FallbackToLogsOnError");
    set_usual(agent, "resources", {{"requests", {{"cpu", "10m"}, {"memory", "16Mi"}}}});
    set_usual(agent, "securityContext", sidecars_security_context(pod_, !config_.artifacts.paths.empty()));
    if (shares_processes(pod_)) spec_.set("shareProcessNamespace", true);

    // The kubelet signals a container only once this has returned, and a match may need any of them.
    Json hook{{"port", pod_settings_.sidecar->hook_port},
              {"path", cat(PodSettings::kHookPath, pod_settings_.sidecar->hook_key)}};
    if (pod_settings_.shares_host_network) hook.add("host", PodSettings::kHookHostOnHostNetwork);
    for (const std::string& name : names_beside_sidecar()) {
      set_usual(container(name).at("lifecycle"), "preStop", {{"httpGet", hook}});
    }
  }

  Json finish(const std::string& app) {
    spec_.set("containers", containers_)
        .set("restartPolicy", "Never")
        .set("terminationGracePeriodSeconds", pod_settings_.grace.count());
    if (spec_["serviceAccountName"].is_null() && spec_["serviceAccount"].is_null()) {
      set_usual(spec_, "automountServiceAccountToken", false);
    }
    if (spec_["affinity"].is_null() && spec_["topologySpreadConstraints"].is_null()) spec_.set("affinity", affinity());

    Json metadata = pod_.pod_template["metadata"];
    metadata.set("name", start_request_.role.server);
    metadata.at("labels")
        .merge(use_marks(false)["labels"])
        .set(kManagerLabel, kManager)
        .set(kDeploymentLabel, start_request_.role.deployment)
        .set(kRevisionLabel, cat(start_request_.role.revision))
        .set(kStoreLabel, surroundings_.store_id)
        .set(kLaunchLabel, start_request_.id);
    metadata.at("annotations")
        .merge(use_marks(false)["annotations"])
        .set(kAppAnnotation, app)
        .set(kRoleAnnotation, to_json(start_request_.role).dump())
        .set(kGameAnnotation, pod_.container);
    set_usual(metadata.at("annotations"), "kubectl.kubernetes.io/default-container", pod_.container);
    // Network policies, monitors and the downward API of an Agones fleet rely on these.
    if (config_.is_agones()) {
      metadata.at("labels")
          .set("agones.dev/role", "gameserver")
          .set("agones.dev/gameserver", start_request_.role.server);
      metadata.at("annotations").set("agones.dev/container", pod_.container);
    }
    if (!playfab_settings_.empty()) metadata.at("annotations").set(kPlayFabAnnotation, playfab_settings_);
    return {{"apiVersion", "v1"}, {"kind", "Pod"}, {"metadata", metadata}, {"spec", spec_}};
  }

 private:
  Json& container(std::string_view name) {
    return *std::ranges::find_if(containers_, [&](const Json& one) { return one["name"].text() == name; });
  }

  void write_pod_settings() {
    const Json& grace = spec_["terminationGracePeriodSeconds"];
    pod_settings_ = {.discovery = settings_.discovery_url,
                     .server = start_request_.role.server,
                     .version = server_.version,
                     .meta = server_.meta,
                     .config = server_.config,
                     .grace = grace.is_null() ? kUsualGrace : Seconds(whole_number(grace).value_or(0)),
                     .is_reached_at_pod_ip = !pod_.ports.empty() && pod_.ports.front().policy == PortPolicy::none,
                     .shares_host_network = spec_["hostNetwork"].is_true()};
    pod_settings_.meta["deployment"] = start_request_.role.deployment;
    if (!launch_.location.empty()) pod_settings_.meta["location"] = launch_.location;
    const config::Integration& integration = config_.integration;
    if (pod_.has_sidecar) {
      pod_settings_.sidecar = {integration.sdk_port, integration.grpc_port, kHookPort, start_request_.id.str()};
      if (shares_processes(pod_)) name_containers_to_end(*pod_settings_.sidecar);
    }
    if (!pod_settings_.shares_host_network) usual_sdk_port_ = integration.sdk_port;
  }

  void declare(const wire::PodPort& port) {
    for (const wire::PortProtocol protocol : {wire::PortProtocol::udp, wire::PortProtocol::tcp}) {
      if (port.protocol != protocol && port.protocol != wire::PortProtocol::both) continue;
      container(port.container)
          .at("ports")
          .push({{"containerPort", port.container_port},
                 {"hostPort", port.host_port},
                 {"protocol", name_of(protocol, wire::kPortProtocols)}});
    }
  }

  std::vector<std::string> names_beside_sidecar() const {
    std::vector<std::string> names{pod_.container};
    for (const Json& one : containers_) {
      const std::string& name = one["name"].text();
      if (name != pod_.container && name != PodTemplate::kAgentContainer) names.push_back(name);
    }
    return names;
  }

  // One with a hook of its own gets SIGTERM only after that, and the sidecar cannot tell when.
  void name_containers_to_end(PodSettings::Sidecar& sidecar) {
    sidecar.spares_game = has_own_hook(pod_.game());
    for (const std::string& name : names_beside_sidecar()) {
      if (name == pod_.container || !has_own_hook(container(name))) sidecar.containers.push_back(name);
    }
  }

  // None for an entrypoint on the host's network, which picks its ports itself.
  Json::Array sdk_variables() const {
    const auto& sidecar = pod_settings_.sidecar;
    if (!sidecar && pod_settings_.shares_host_network) return {};
    return {variable("AGONES_SDK_HTTP_PORT", cat(sidecar ? sidecar->http_port : config_.integration.sdk_port)),
            variable("AGONES_SDK_GRPC_PORT", cat(sidecar ? sidecar->grpc_port : config_.integration.grpc_port))};
  }

  // To the SDK of another host, whose game may start before the sidecar has written anything.
  wire::Meta introduce_sidecar() {
    const auto& sidecar = pod_settings_.sidecar;
    const std::string& server = start_request_.role.server.str();
    if (!sidecar || !config_.is_led_by_host()) return {};
    if (config_.is_gamelift()) {
      return config::gamelift_variables(sidecar->grpc_port, config_.integration.gamelift.tls,
                                        config::kUsualGameLiftToken, server);
    }
    config::PlayFabHost host{.sdk_port = sidecar->http_port,
                             .server = server,
                             .version = server_.version,
                             .meta = pod_settings_.meta,
                             .log_folder = "logs/"};
    for (const auto& [name, outer, local] : pod_settings_.ports) host.ports.push_back({name, outer, local});
    playfab_settings_ = host.settings_file().dump();
    const Json file{{"path", kPlayFabFile},
                    {"fieldRef", {{"fieldPath", cat("metadata.annotations['", kPlayFabAnnotation, "']")}}}};
    spec_.at("volumes").push({{"name", kPlayFabVolume}, {"downwardAPI", {{"items", Json::array().push(file)}}}});
    container(pod_.container)
        .at("volumeMounts")
        .push({{"name", kPlayFabVolume}, {"mountPath", cat("/", kPlayFabVolume)}});
    return host.variables(cat("/", kPlayFabVolume, "/", kPlayFabFile));
  }

  Json::Array agents_variables() const {
    Json::Array variables{
        variable(PodSettings::kVariable, to_json(pod_settings_).dump()),
        Json{{"name", PodSettings::kIpVariable}, {"valueFrom", {{"fieldRef", {{"fieldPath", "status.podIP"}}}}}}};
    std::string token = as_plain_text(start_request_.token);
    // The kubelet joins the two. They have one name, so that no game inherits the key from its agent.
    if (surroundings_.has_key) {
      variables.push_back(
          {{"name", "FLEET_TOKEN"}, {"valueFrom", {{"secretKeyRef", {{"name", kKeySecret}, {"key", kKeyEntry}}}}}});
      token += kKeyInToken;
    }
    variables.push_back({{"name", "FLEET_TOKEN"}, {"value", token}});
    return variables;
  }

  // Beside others of ours, so that a machine can be given back; but not where the last attempt failed.
  Json affinity() const {
    const auto prefer = [](std::string_view key, Json term) {
      return Json{{"preferredDuringSchedulingIgnoredDuringExecution",
                   Json::array().push(Json{{"weight", 100}}.set(key, std::move(term)))}};
    };
    std::vector<std::string> avoided = surroundings_.leaving_machines;
    if (!launch_.bad_machine.empty()) avoided.push_back(launch_.bad_machine);
    if (!avoided.empty()) {
      const auto elsewhere = [](const std::string& machine) {
        return Json{{"key", "metadata.name"}, {"operator", "NotIn"}, {"values", Json::array().push(machine)}};
      };
      return {{"nodeAffinity", prefer("preference", {{"matchFields", Json::array_of(avoided, elsewhere)}})}};
    }
    const Json ours{{"matchLabels", Json().set(kManagerLabel, kManager)}};
    return {{"podAffinity",
             prefer("podAffinityTerm", {{"topologyKey", "kubernetes.io/hostname"}, {"labelSelector", ours}})}};
  }

  const Settings& settings_;
  const Surroundings& surroundings_;
  const planner::Launch& launch_;
  const wire::StartRequest& start_request_;
  const wire::ServerTemplate& server_;
  const PodTemplate& pod_;
  const config::Config config_ = planner::config_of(server_);
  Json spec_;
  Json::Array containers_;
  PodSettings pod_settings_;
  std::optional<uint16_t> usual_sdk_port_;
  std::string playfab_settings_;
};

}  // namespace

Json use_marks(bool in_use) {
  return {{"labels", Json().set(kInUseLabel, in_use ? "true" : "false")},
          {"annotations", Json().set(kEvictableAnnotation, in_use ? "false" : "true")}};
}

Result<Json> make_pod(const Settings& settings, const std::string& app, const planner::Launch& launch,
                      const wire::StartRequest& start_request, HostPorts& ports, const Surroundings& surroundings) {
  Manifest manifest(settings, launch, start_request, surroundings);
  Result<> made = manifest.assign_ports(ports);
  if (made) made = manifest.prepare_game();
  if (!made) return made.error();
  manifest.prepare_helpers();
  manifest.prepare_sidecar();
  return manifest.finish(app);
}

}  // namespace fleet::kubernetes
