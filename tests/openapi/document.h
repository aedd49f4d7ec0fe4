#pragma once

#include "service/api/routes.h"

namespace fleet::api {

// An OpenAPI document, in the parts that differ from one to another.
struct Document {
  std::string_view title;
  std::string_view description;
  std::string_view url;
  std::vector<Operation> operations;
  Operation::Response error;                         // The default of every operation.
  Json security_schemes;                             // Null if it has none.
  Json (*describe_access)(const Access&) = nullptr;  // The keys that an operation gains from who may call it.
};

Json to_json(const Document& document);

Document discovery_document();
Document sdk_document();

}  // namespace fleet::api
