#include "base/metrics_text.h"

#include "base/text.h"

namespace fleet {

MetricsText& MetricsText::declare(std::string_view name, std::string_view type, std::string_view help) {
  name_ = name;
  text_ += cat("# HELP ", name, " ", help, "\n# TYPE ", name, " ", type, "\n");
  return *this;
}

MetricsText& MetricsText::write_sample(double value, Labels labels) {
  text_ += name_;
  for (const auto& label : labels) {
    text_ += cat(&label == labels.begin() ? "{" : ",", label.first, "=\"");
    for (const char c : printable(label.second)) {
      if (c == '"' || c == '\\') text_ += '\\';
      text_ += c;
    }
    text_ += '"';
  }
  text_ += cat(labels.size() == 0 ? " " : "} ", value, "\n");
  return *this;
}

}  // namespace fleet
