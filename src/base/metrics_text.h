#pragma once

#include <algorithm>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"

namespace fleet {

class Histogram {
 public:
  explicit Histogram(std::span<const double> bounds) : bounds_(bounds), counts_(bounds.size() + 1) {}  // They rise.

  void observe(double value) {
    ++counts_[std::ranges::lower_bound(bounds_, value) - bounds_.begin()];
    sum_ += value;
  }

 private:
  friend class MetricsText;

  std::span<const double> bounds_;
  std::vector<uint64_t> counts_;
  double sum_ = 0;
};

// Writes Prometheus's text format. Samples belong to the metric that was declared last.
class MetricsText {
 public:
  using Labels = std::initializer_list<std::pair<std::string_view, std::string_view>>;

  static constexpr std::string_view kContentType = "text/plain; version=0.0.4; charset=utf-8";

  MetricsText& gauge(std::string_view name, std::string_view help) { return declare(name, "gauge", help); }
  MetricsText& counter(std::string_view name, std::string_view help) { return declare(name, "counter", help); }

  MetricsText& histogram(std::string_view name, std::string_view help) { return declare(name, "histogram", help); }

  MetricsText& sample(auto value, Labels labels = {}) { return write_sample("", static_cast<double>(value), labels); }

  MetricsText& sample(const Histogram& histogram, Labels labels) {
    double count = 0;
    for (size_t bucket = 0; bucket < histogram.counts_.size(); ++bucket) {
      count += static_cast<double>(histogram.counts_[bucket]);
      write_sample("_bucket", count, labels,
                   bucket < histogram.bounds_.size() ? cat(histogram.bounds_[bucket]) : "+Inf");
    }
    return write_sample("_sum", histogram.sum_, labels).write_sample("_count", count, labels);
  }

  const std::string& text() const { return text_; }

 private:
  MetricsText& declare(std::string_view name, std::string_view type, std::string_view help) {
    name_ = name;
    text_ += cat("# HELP ", name, " ", help, "\n# TYPE ", name, " ", type, "\n");
    return *this;
  }

  MetricsText& write_sample(std::string_view suffix, double value, Labels labels, std::string_view bound = "") {
    text_.append(name_).append(suffix);
    for (const auto& label : labels) {
      text_ += cat(&label == labels.begin() ? "{" : ",", label.first, "=\"");
      for (const char c : printable(label.second)) {
        if (c == '"' || c == '\\') text_ += '\\';
        text_ += c;
      }
      text_ += '"';
    }
    if (!bound.empty()) text_ += cat(",le=\"", bound, "\"");
    text_ += cat(labels.size() == 0 ? " " : "} ", value, "\n");
    return *this;
  }

  std::string name_;
  std::string text_;
};

}  // namespace fleet
