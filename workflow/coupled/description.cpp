#include "workflow/coupled/description.hpp"

#include <algorithm>
#include <cctype>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/config/toml_file.hpp"
#include "libhtcgrid/model/gang.hpp"
#include "libhtcgrid/model/shell_words.hpp"
#include "libhtcgrid/model/validate.hpp"

namespace htcgrid::workflow {
namespace {

using Text = const std::string&;

/// Checks the connection's component names, and replaces them with the components' own spelling.
void check_connection(Connection& it, std::span<const Component> components) {
    for (std::string& name : it.between) {
        const auto found = std::ranges::find(components, lower_case(name),
                                             [](const Component& one) { return lower_case(one.name); });
        if (found == components.end()) refuse("there is no component {}", quote(name));
        name = found->name;
    }
    if (it.between.size() != 2 || it.between.front() == it.between.back())
        refuse(R"(it must name two components, as in between = ["ocean", "air"])");
}

void check_outputs_differ(std::span<const Component> components) {
    const Component& it = components.back();
    for (const Component& other : components.first(components.size() - 1)) {
        const auto shared = std::ranges::find_first_of(it.outputs, other.outputs);
        if (shared != it.outputs.end())
            refuse("{} is an output of {} too, and one would overwrite the other", quote(*shared),
                   quote(other.name));
    }
}

}  // namespace

int parse_count(Text text, int least, int most) {
    const int count = to_integer<int>(trim(text)).value_or(least - 1);
    if (count < least || count > most)
        refuse("{} is not a whole number from {} to {}", quote(text), least, with_commas(most));
    return count;
}

std::string checked_relative_path(Text path) {
    if (!stays_inside(path)) refuse("{} must be a relative path without '..'", quote(path));
    return path;
}

TomlReaders component_readers(Component& it) {
    const auto read_variable = [&](Text text) {
        const std::size_t equals = text.find('=');
        if (equals == 0 || equals == std::string::npos) refuse("{} is not like NAME=VALUE", quote(text));
        it.environment[text.substr(0, equals)] = text.substr(equals + 1);
    };
    return {{"program", [&](Text text) { it.program = text; }},
            {"arguments[words]", [&](Text text) { it.arguments.push_back(text); }},
            {"processes", [&](Text text) { it.processes = parse_count(text, 1, limits::nodes); }},
            {"start", [&](Text text) { it.start = parse_name<StartMethod>(lower_case(text)); }},
            {"site", [&](Text text) { it.site = text; }},
            {"architecture", [&](Text text) { it.architecture = text; }},
            {"reservation", [&](Text text) { check_reservation(it.reservation = text); }},
            {"memory", [&](Text text) { it.each_node.memory = parse_size(text); }},
            {"gpus", [&](Text text) { it.each_node.gpus = parse_count(text, 0, limits::slots); }},
            {"env[]", read_variable},
            {"inputs[]", [&](Text text) { it.inputs.push_back(text); }},
            {"outputs[]", [&](Text text) { it.outputs.push_back(checked_relative_path(text)); }}};
}

void check_component(std::span<const Component> components) {
    const Component& it = components.back();
    if (!is_variable_name(it.name) || it.name.size() > 60 ||
        std::isalpha(static_cast<unsigned char>(it.name.front())) == 0)
        refuse(
            "a component's name is a letter and up to 59 letters, digits and _, since variables are named "
            "after it");
    if (std::ssize(components) > limits::components) refuse("the limit is {} components", limits::components);
    if (it.program.empty()) refuse("it names no program");
    if (it.brings_program()) checked_relative_path(it.program);
    if (!it.reservation.empty() && comma_list(it.site).size() != 1)
        refuse("a reservation is at one site", Remedy{"name it"});
    for (const Component& other : components.first(components.size() - 1)) {
        if (lower_case(other.name) == lower_case(it.name))
            refuse("there is a component {} too", quote(other.name));
    }
}

bool Component::brings_program() const {
    return program.find('/') != std::string::npos && !program.starts_with('/') && !program.starts_with("~/");
}

void check_connections(const fs::path& file, std::span<const Component> components,
                       std::span<Connection> connections) {
    if (components.empty())
        refuse("{} has no component: each is a table such as [component.ocean]", printable(file.native()));
    for (Connection& connection : connections) {
        try {
            check_connection(connection, components);
        } catch (const Error& error) {
            refuse("{}: connection.{}: {}", printable(file.native()), printable(connection.name),
                   error.what());
        }
    }
}

CoupledJob read_coupled_job(const fs::path& file) {
    CoupledJob job;
    const auto open_component = [&](Text name) {
        return component_readers(job.components.emplace_back(Component{name}));
    };
    const auto open_connection = [&](Text name) -> TomlReaders {
        Connection& it = job.connections.emplace_back(Connection{name});
        return {{"between[]", [&](Text text) { it.between.push_back(text); }},
                {"rate", [&](Text text) { it.rate = parse_rate(text); }}};
    };
    const auto read_timeout = [&](Text text) {
        job.coupling.timeout = parse_duration(text);
        validate(job.coupling);
    };
    read_toml_file(
        file,
        {{"name", [&](Text text) { job.name = text; }},
         {"project", [&](Text text) { job.project = text; }},
         {"time", [&](Text text) { job.time = parse_duration(text); }},
         {"timeout", read_timeout},
         {"tries", [&](Text text) { job.coupling.tries = parse_count(text, 1, limits::retries); }}},
        {{"component", open_component,
          [&] {
              check_component(job.components);
              check_outputs_differ(job.components);
          }},
         {"connection", open_connection, [] {}}});
    check_connections(file, job.components, job.connections);
    return job;
}

}  // namespace htcgrid::workflow
