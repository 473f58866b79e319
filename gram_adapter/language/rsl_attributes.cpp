#include "gram_adapter/language/rsl_attributes.hpp"

#include <algorithm>
#include <array>
#include <filesystem>

#include <fmt/core.h>

#include "libhtcgrid/base/text.hpp"

namespace htcgrid::gram::rsl {
namespace {

enum Use : std::uint8_t { in_submit = 1, in_restart = 2, in_update = 4, anywhere = 7 };

struct Row {
    std::string_view name;
    Code bad_shape;
    Code bad_value = bad_shape;
    std::string_view choices{};
    unsigned uses = in_submit;
};

using enum Code;

constexpr auto table = std::to_array<Row>({
    {"executable", bad_executable},
    {"arguments", bad_arguments},
    {"directory", bad_directory},
    {"environment", bad_environment},
    {"library_path", bad_environment},
    {"stdin", bad_stdin},
    {"stdout", bad_stdout, bad_stdout, "", anywhere},
    {"stderr", bad_stderr, bad_stderr, "", anywhere},
    {"count", invalid_count},
    {"host_count", bad_host_count, invalid_host_count},
    {"job_type", bad_job_type, invalid_job_type, "single multiple mpi condor"},
    {"max_time", bad_max_time, invalid_max_time},
    {"max_wall_time", bad_max_wall_time, invalid_max_wall_time},
    {"max_cpu_time", bad_max_cpu_time, invalid_max_cpu_time},
    {"min_memory", bad_min_memory, invalid_min_memory},
    {"max_memory", bad_max_memory, invalid_max_memory},
    {"queue", bad_queue},
    {"project", bad_project},
    {"two_phase", bad_two_phase},
    {"dry_run", bad_dry_run, invalid_value, "yes no"},
    {"file_stage_in", bad_stage_in},
    {"file_stage_in_shared", bad_stage_in_shared},
    {"file_stage_out", bad_stage_out},
    {"file_clean_up", bad_clean_up},
    {"scratch_dir", bad_scratch},
    {"remote_io_url", bad_remote_io_url, bad_remote_io_url, "", anywhere},
    {"username", bad_user_name},
    {"rsl_substitution", substitution_failed, substitution_failed, "", anywhere},
    {"restart", bad_restart, bad_restart, "", in_restart},
    // These attributes are htcgrid's own.
    {"node_mode", invalid_value, invalid_value, "vn co"},
    {"job_name", invalid_value},
    // These steer Globus's own job manager. They are checked, and have no effect.
    {"gram_my_job", bad_my_job, invalid_my_job, "collective independent"},
    {"save_state", bad_save_state, invalid_save_state, "yes no"},
    {"save_job_description", invalid_value, invalid_value, "yes no"},
    {"restart_contacts", invalid_value, invalid_value, "yes no", in_restart},
    {"stdout_position", bad_stdout_position, invalid_stdout_position, "0", in_restart | in_update},
    {"stderr_position", bad_stderr_position, invalid_stderr_position, "0", in_restart | in_update},
    {"proxy_timeout", bad_proxy_timeout, bad_proxy_timeout, "", in_submit | in_restart},
    {"expiration", invalid_value},
    {"gass_cache", bad_gass_cache},
    {"log_level", bad_logging},
    {"log_pattern", bad_logging},
});

std::string canonical(std::string_view name) {
    return lower_case(replace_all(name, "_", ""));
}

const Row* find_row(std::string_view name) {
    static const auto rows = [] {
        std::map<std::string, const Row*> by_name;
        for (const Row& row : table) by_name[canonical(row.name)] = &row;
        return by_name;
    }();
    const auto found = rows.find(canonical(name));
    return found == rows.end() ? nullptr : found->second;
}

void check_flat(const Spec& request) {
    if (request.symbol != "&") refuse_at(request.at, bad_rsl, "a job must start with &");
    for (const Spec& child : request.children) {
        if (child.symbol != "=")
            refuse_at(child.at, bad_rsl,
                      fmt::format("a job has only relations with =, and none with {}", child.symbol));
    }
}

/// Finds scratch_dir's value in a first pass, because $(SCRATCH_DIRECTORY) may be used before scratch_dir,
/// and also in definitions that scratch_dir does not depend on.
std::optional<std::string> scratch_parent(const Spec& request, const Definitions& variables) {
    Substitution substitution{variables};
    std::optional<std::string> parent;
    for (const Spec& relation : request.children) {
        const std::string name = canonical(relation.attribute);
        if (name == "scratchdir") parent = substitution.apply(relation.values).front().text;
        if (name != "rslsubstitution") continue;
        for (const Value& pair : relation.values) {
            try {
                substitution.define(pair);
            } catch (const GramError&) {  // NOLINT(*-empty-catch): the second pass reports it
            }
        }
    }
    return parent;
}

}  // namespace

Attributes::Attributes(const Spec& request, Definitions variables, const std::string& base,
                       const std::string& job_id) {
    check_flat(request);
    if (const auto parent = scratch_parent(request, variables)) {
        scratch_directory_ =
            (std::filesystem::path{base} / *parent / ("gram_scratch_" + job_id)).lexically_normal();
        variables["SCRATCH_DIRECTORY"] = scratch_directory_;
    }
    Substitution substitution{std::move(variables)};
    for (const Spec& relation : request.children) {
        const Row* const row = find_row(relation.attribute);
        Relation plain{relation.at};
        if (row != nullptr && row->name == "rsl_substitution") {
            for (const Value& pair : relation.values) substitution.define(pair);
        } else {
            plain.values = substitution.apply(relation.values);
        }
        if (row == nullptr)
            refuse_at(relation.at, unknown_attribute,
                      fmt::format("there is no attribute {}", quote(relation.attribute)));
        given_[row->name] = std::move(plain);
    }
}

void Attributes::check_valid_for(Purpose purpose) const {
    constexpr std::array misuses{std::pair{not_for_submit, "a new job"},
                                 std::pair{not_for_restart, "a restart"},
                                 std::pair{not_for_stdio_update, "a stdio update"}};
    const auto which = static_cast<unsigned>(purpose);
    for (const Row& row : table) {
        if (!has(row.name)) continue;
        const auto& [code, request] = misuses.at(which);
        if ((row.uses & (1U << which)) == 0)
            refuse(row.name, code, fmt::format("has no place in {}", request));
        if (!row.choices.empty() && std::ranges::count(split(row.choices, ' '), word(row.name)) == 0) {
            refuse(row.name, row.bad_value,
                   fmt::format("must be {}, and not {}", replace_all(row.choices, " ", " or "),
                               quote(word(row.name))));
        }
    }
    for (const char* const name : {"proxy_timeout", "expiration"}) static_cast<void>(number(name, 0));
    for (const char* const name : {"scratch_dir", "gass_cache", "log_level", "log_pattern"})
        static_cast<void>(word(name));
}

void Attributes::refuse(std::string_view name, Code code, std::string_view problem) const {
    const auto found = given_.find(name);
    refuse_at(found == given_.end() ? Position{} : found->second.at, code,
              fmt::format("{} {}", name, problem));
}

void Attributes::refuse_shape(std::string_view name, std::string_view shape) const {
    refuse(name, find_row(name)->bad_shape, fmt::format("takes {}", shape));
}

const std::vector<Value>& Attributes::values_of(std::string_view name) const {
    static const std::vector<Value> no_values;
    const auto found = given_.find(name);
    return found == given_.end() ? no_values : found->second.values;
}

std::string Attributes::word(std::string_view name) const {
    const std::vector<Value>& values = values_of(name);
    if (!is_flat(values, 0, 1)) refuse_shape(name, "one value, with # between parts that are to be joined");
    return values.empty() ? "" : values.front().text;
}

std::optional<int> Attributes::number(std::string_view name, int min) const {
    if (!has(name)) return std::nullopt;
    const auto value = to_integer<int>(trim(word(name)));
    if (value && *value >= min) return value;
    refuse(name, find_row(name)->bad_value,
           fmt::format("must be a whole number from {}, and not {}", min, quote(word(name))));
}

std::vector<std::string> Attributes::words(std::string_view name) const {
    std::vector<std::string> texts;
    for (const Value& value : values_of(name)) {
        if (is_list(value)) refuse_shape(name, "values without parentheses");
        texts.push_back(value.text);
    }
    return texts;
}

std::vector<std::pair<std::string, std::string>> Attributes::pairs(std::string_view name) const {
    std::vector<std::pair<std::string, std::string>> all;
    for (const Value& pair : values_of(name)) {
        if (!is_flat(pair.children, 2, 2)) refuse_shape(name, "pairs, each in parentheses");
        all.emplace_back(pair.children.front().text, pair.children.back().text);
    }
    return all;
}

std::vector<std::string> Attributes::destinations(std::string_view name) const {
    const std::vector<Value>& values = values_of(name);
    if (is_flat(values, 1, 2)) return {values.front().text};
    std::vector<std::string> all;
    for (const Value& entry : values) {
        if (!is_flat(entry.children, 1, 2))
            refuse_shape(name, "a file or URL, or several, each in parentheses");
        all.push_back(entry.children.front().text);
    }
    return all;
}

Spec without_routing(Spec request) {
    constexpr std::array routing{"resourcemanagercontact", "label", "subjobstarttype", "subjobcommstype"};
    std::erase_if(request.children, [&](const Spec& child) {
        return std::ranges::count(routing, canonical(child.attribute)) > 0;
    });
    return request;
}

}  // namespace htcgrid::gram::rsl
