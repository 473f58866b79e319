// Reads a coupled job's TOML file. docs/clusters/coupled.md describes each key.
#pragma once

#include "libhtcgrid/base/files.hpp"
#include "libhtcgrid/config/toml_file.hpp"
#include "libhtcgrid/model/gang.hpp"

namespace htcgrid::workflow {

enum class StartMethod { plain, mpi };

struct Component {
    std::string name;
    std::string program;
    std::vector<std::string> arguments;
    int processes = 1;
    StartMethod start = StartMethod::plain;
    std::string site;  ///< A site, or a comma-separated list to choose from. Empty means any site.
    std::string architecture;
    std::string reservation;
    Resources each_node = Resources();  ///< The memory and the devices that it needs on each node.
    std::map<std::string, std::string> environment;
    std::vector<std::string> inputs;
    std::vector<std::string> outputs;

    /// Whether the program is a file beside the description, which must be copied to the site.
    [[nodiscard]] bool brings_program() const;
};

struct Connection {
    std::string name;
    std::vector<std::string> between;
    std::int64_t rate = 0;  ///< The data rate, in bytes per second.
    Duration cost{};        ///< In a campaign, the time added to each unit of progress when it crosses sites.
};

struct CoupledJob {
    std::string name;
    std::string project;
    Duration time{};
    GangOptions coupling;
    std::vector<Component> components;  ///< They are sorted by name.
    std::vector<Connection> connections;
};

[[nodiscard]] CoupledJob read_coupled_job(const fs::path& file);

// The reader of campaigns uses these functions too, since its file also has components and connections.

[[nodiscard]] TomlReaders component_readers(Component& it);
/// Checks the last component, which has just been read.
void check_component(std::span<const Component> components);
/// Checks that there are components and that the connections name them, and normalizes those names' case.
void check_connections(const fs::path& file, std::span<const Component> components,
                       std::span<Connection> connections);
[[nodiscard]] int parse_count(const std::string& text, int least, int most);
/// Returns the path. Throws if it leads out of its directory.
std::string checked_relative_path(const std::string& path);

}  // namespace htcgrid::workflow

template <>
struct htcgrid::Names<htcgrid::workflow::StartMethod> {
    static constexpr std::array words{"plain", "mpi"};
};
