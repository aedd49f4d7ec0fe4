#pragma once

#include "base/json.h"

namespace fleet::import {

struct File {
  std::string name;
  std::string text;
};

struct Imported {
  Json deployment;
  std::vector<std::string> notes;  // Of what it leaves out or changes.
};

// One Fleet among the files, with its FleetAutoscaler. `wanted` is its name or NAMESPACE/NAME, if there are several.
Result<Imported> from_agones(const std::vector<File>& files, const std::string& wanted);

}  // namespace fleet::import
