// The forms of value in Slurm's options.
#include <algorithm>
#include <cmath>

#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/model/interpreters.hpp"
#include "workflow/batch/slurm.hpp"

namespace htcgrid::workflow {
namespace {

/// Parses a whole number that may end with one of K, M, G, T and P, each of which is 1024 of the one before.
std::optional<double> scaled_number(std::string_view text, std::string_view default_unit = "") {
    const std::size_t end = std::min(text.find_first_not_of("0123456789"), text.size());
    const auto digits = to_integer<std::int64_t>(text.substr(0, end));
    std::string unit = lower_case(end == text.size() ? default_unit : text.substr(end));
    if (unit.size() == 2 && unit.ends_with('b')) unit.pop_back();
    if (!digits || !(unit.empty() || is_listed(unit, "k m g t p"))) return std::nullopt;
    const double power = unit.empty() ? 0 : static_cast<double>(std::string_view{"kmgtp"}.find(unit) + 1);
    return static_cast<double>(*digits) * std::pow(kibibyte, power);
}

int scaled_count(std::string_view text) {
    const double count = scaled_number(text).value_or(0);
    return count >= 1 && count <= limits::nodes ? static_cast<int>(count) : positive_count(text);
}

}  // namespace

Duration slurm_time(const std::string& text) {
    if (is_listed(lower_case(text), "infinite unlimited -1")) return {};
    const std::size_t dash = text.find('-');
    const auto colons = std::ranges::count(text, ':');
    if (dash == std::string::npos) return clock_time(text) * (colons == 0 ? 60 : 1);
    const auto days = to_integer<std::uint16_t>(text.substr(0, dash));
    if (!days) refuse("{} is not a time such as 1-12:00:00", quote(text));
    std::string rest = text.substr(dash + 1);
    for (auto missing = 2 - colons; missing > 0; --missing) rest += ":0";
    return std::chrono::days{*days} + clock_time(rest);
}

std::int64_t slurm_memory(const std::string& text) {
    const std::optional<double> bytes = scaled_number(text, "m");
    if (!bytes || *bytes > limits::node_memory)
        refuse("{} is not an amount of memory such as 500M or 4G", quote(text));
    return static_cast<std::int64_t>(std::ceil(*bytes / mebibyte)) * mebibyte;
}

std::pair<int, int> slurm_node_range(const std::string& text) {
    const std::vector<std::string_view> ends = split(text, '-');
    const int least = scaled_count(ends.front());
    const int most = scaled_count(ends.back());
    if (ends.size() > 2 || most < least) refuse("{} is not a range of nodes such as 2-4", quote(text));
    return {least, most};
}

Warning slurm_warning(const std::string& text) {
    constexpr int longest = 65535;
    const std::size_t colon = text.find(':');
    const std::string flags = colon == std::string::npos ? "" : lower_case(text.substr(0, colon));
    const std::vector<std::string_view> parts = split(std::string_view{text}.substr(colon + 1), '@');
    if (flags.find_first_not_of("br") != std::string::npos || parts.size() > 2)
        refuse("{} is not a signal such as B:USR1@60", quote(text));
    const int seconds = parts.size() == 1 ? 60 : whole_number(parts.back(), 0, longest);
    Warning warning = parse_warning(fmt::format("{}@{}s", parts.front(), std::max(seconds, 1)));
    if (flags.find('b') == std::string::npos) warning.program = step_program;
    return warning;
}

std::vector<GenericResource> generic_resources(const std::string& text) {
    std::vector<GenericResource> resources;
    for (const std::string& entry : comma_list(text)) {
        if (lower_case(entry) == "none") continue;
        const bool has_prefix = entry.starts_with("gres:") || entry.starts_with("gres/");
        std::vector<std::string_view> fields = split(std::string_view{entry}.substr(has_prefix ? 5 : 0), ':');
        GenericResource& resource =
            resources.emplace_back(GenericResource{entry, lower_case(fields.front())});
        if (const auto count = scaled_number(fields.back()); count && fields.size() > 1) {
            resource.count = *count;
            fields.pop_back();
        }
        if (fields.size() > 2) refuse("{} is not a resource such as gpu:2", quote(entry));
        if (fields.size() == 2) resource.type = fields.back();
    }
    return resources;
}

int slurm_device_count(const std::string& text) {
    std::int64_t count = 0;
    for (const std::string& entry : comma_list(text)) count += count_or_zero(split(entry, ':').back());
    return count_or_zero(std::to_string(count));
}

ExportedVariables exported_variables(const std::string& text) {
    ExportedVariables exported;
    for (std::string& entry : variable_list(text, Dialect::slurm)) {
        const std::string word = lower_case(entry);
        exported.are_all = exported.are_all || word == "all";
        if (!is_listed(word, "all none nil")) exported.named.push_back(std::move(entry));
    }
    return exported;
}

}  // namespace htcgrid::workflow
