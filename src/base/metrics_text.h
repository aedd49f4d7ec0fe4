#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

namespace fleet {

// Writes Prometheus's text format. Samples belong to the metric that was declared last.
class MetricsText {
 public:
  using Labels = std::initializer_list<std::pair<std::string_view, std::string_view>>;

  static constexpr std::string_view kContentType = "text/plain; version=0.0.4; charset=utf-8";

  MetricsText& gauge(std::string_view name, std::string_view help) { return declare(name, "gauge", help); }
  MetricsText& counter(std::string_view name, std::string_view help) { return declare(name, "counter", help); }

  template <typename Number>
  MetricsText& sample(Number value, Labels labels = {}) {
    return write_sample(static_cast<double>(value), labels);
  }

  const std::string& text() const { return text_; }

 private:
  MetricsText& declare(std::string_view name, std::string_view type, std::string_view help);
  MetricsText& write_sample(double value, Labels labels);

  std::string name_;
  std::string text_;
};

}  // namespace fleet
