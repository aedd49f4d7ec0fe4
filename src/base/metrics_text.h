#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

#include "base/text.h"

namespace fleet {

// Writes Prometheus's text format. Samples belong to the metric that was declared last.
class MetricsText {
 public:
  using Labels = std::initializer_list<std::pair<std::string_view, std::string_view>>;

  static constexpr std::string_view kContentType = "text/plain; version=0.0.4; charset=utf-8";

  MetricsText& gauge(std::string_view name, std::string_view help) { return declare(name, "gauge", help); }
  MetricsText& counter(std::string_view name, std::string_view help) { return declare(name, "counter", help); }

  MetricsText& sample(auto value, Labels labels = {}) { return write_sample(static_cast<double>(value), labels); }

  const std::string& text() const { return text_; }

 private:
  MetricsText& declare(std::string_view name, std::string_view type, std::string_view help) {
    name_ = name;
    text_ += cat("# HELP ", name, " ", help, "\n# TYPE ", name, " ", type, "\n");
    return *this;
  }

  MetricsText& write_sample(double value, Labels labels) {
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

  std::string name_;
  std::string text_;
};

}  // namespace fleet
