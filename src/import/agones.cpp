// Finds the fleet and its autoscaler among the documents.

#include "import/agones.h"

#include <list>

#include "base/text.h"
#include "config/config_file.h"
#include "import/fleet.h"
#include "wire/server_template.h"

namespace fleet::import {

namespace {

struct Resources {
  std::vector<YamlField> fleets;
  std::vector<YamlField> autoscalers;
};

void sort_out(const YamlField& document, Resources& found) {
  if (!document) return;
  if (!document.is_map() || !document["kind"]) return document.fail("is not a Kubernetes resource, which has a kind");
  const std::string kind = document["kind"].text();
  if (kind.ends_with("List")) {
    for (const YamlField& item : document["items"].items()) sort_out(item, found);
    return;
  }
  const std::string version = document["apiVersion"].text();
  if (kind == "Fleet" && version == "agones.dev/v1") {
    found.fleets.push_back(document);
  } else if (kind == "FleetAutoscaler" && version == "autoscaling.agones.dev/v1") {
    found.autoscalers.push_back(document);
  } else {
    document.drop(cat("it is a ", kind, " of ", version, ", and not a Fleet or a FleetAutoscaler"));
  }
}

std::string namespace_of(const YamlField& resource) { return resource["metadata"]["namespace"].text_or(""); }

std::string full_name(const YamlField& fleet) {
  return cat(namespace_of(fleet), namespace_of(fleet).empty() ? "" : "/", name_in(fleet).text());
}

Result<YamlField> choose_fleet(const Resources& found, const std::string& wanted) {
  std::vector<std::string> names;
  std::vector<YamlField> fitting;
  for (const YamlField& fleet : found.fleets) {
    names.push_back(full_name(fleet));
    if (wanted.empty() || names.back() == wanted || names.back().ends_with("/" + wanted)) fitting.push_back(fleet);
  }
  if (fitting.size() == 1) return fitting.front();
  if (names.empty()) return Error{"the files have no Fleet"};
  return Error{cat("a deployment is one fleet, so choose with --fleet among ", join(names, ", "))};
}

std::optional<YamlField> choose_autoscaler(const Resources& found, const YamlField& fleet) {
  std::optional<YamlField> chosen;
  for (const YamlField& autoscaler : found.autoscalers) {
    const YamlField target = autoscaler["spec"]["fleetName"];
    const bool is_beside = namespace_of(autoscaler).empty() || namespace_of(fleet).empty() ||
                           namespace_of(autoscaler) == namespace_of(fleet);
    if (target.text() != name_in(fleet).text() || !is_beside) {
      if (found.fleets.size() == 1) autoscaler.drop(cat("it scales another fleet, ", target.text()));
    } else if (chosen) {
      autoscaler.drop("the fleet has another autoscaler");
    } else {
      chosen = autoscaler;
    }
  }
  return chosen;
}

Result<> check_deployment(const Json& deployment) {
  const auto server_template = read_json(deployment, wire::read_server_template);
  const auto config =
      server_template ? config::read_config(server_template->config.dump(), {}) : server_template.error();
  return config ? Result<>() : config.error();
}

}  // namespace

Result<Imported> from_agones(const std::vector<File>& files, const std::string& wanted) {
  std::list<Yaml> documents;
  Diagnostics diagnostics;
  Resources found;
  for (const File& file : files) {
    auto parsed = parse_yaml(file.text);
    if (!parsed) return Error{cat(file.name, ":", parsed.error().message)};
    for (Yaml& document : *parsed) {
      sort_out({documents.emplace_back(std::move(document)), file.name, diagnostics}, found);
    }
  }
  if (found.fleets.empty() && !found.autoscalers.empty()) {
    const YamlField target = found.autoscalers.front()["spec"]["fleetName"];
    target.fail(cat("is ", target.text(), ", but none of the files has that Fleet"));
  }
  const Result<YamlField> fleet = choose_fleet(found, wanted);
  if (diagnostics.error) return *diagnostics.error;
  if (!fleet) {
    diagnostics.notes.push_back(fleet.error().message);
    return Error{join(diagnostics.notes, "; ")};
  }

  const std::optional<YamlField> autoscaler = choose_autoscaler(found, *fleet);
  Json deployment = read_fleet(*fleet);
  if (autoscaler) apply_autoscaler(*autoscaler, deployment);
  if (const Result<> valid = check_deployment(deployment); !valid) {
    fleet->fail("makes a deployment whose " + valid.error().message);
  }
  if (diagnostics.error) return *diagnostics.error;
  for (const YamlField& resource : autoscaler ? std::vector{*fleet, *autoscaler} : std::vector{*fleet}) {
    for (const char* bookkeeping : {"metadata", "status"}) resource[bookkeeping].take();
    resource.name_the_rest();
  }
  return Imported{std::move(deployment), std::move(diagnostics.notes)};
}

}  // namespace fleet::import
