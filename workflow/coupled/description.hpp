// The file of a coupled job. docs/coupled.md has each key.
#pragma once

#include "libhtcgrid/config/toml_file.hpp"
#include "libhtcgrid/model/gang.hpp"
#include "libhtcgrid/system/files.hpp"

namespace htcgrid::workflow {

enum class Start { plain, mpi };

struct Component {
    std::string name;
    std::string program;
    std::vector<std::string> arguments;
    int processes = 1;
    Start start = Start::plain;
    std::string site;  ///< Or several to choose from, with commas between. Empty for any.
    std::string architecture;
    std::string reservation;
    std::int64_t memory = 0;  ///< Of each node.
    int gpus = 0;
    std::map<std::string, std::string> environment;
    std::vector<std::string> inputs;
    std::vector<std::string> outputs;

    /// Whether the program is a file beside the description, which travels with it.
    [[nodiscard]] bool brings_program() const;
};

struct Connection {
    std::string name;
    std::vector<std::string> between;
    std::int64_t rate = 0;  ///< Bytes a second.
    Duration cost{};  ///< In a campaign, for each unit of progress while its ends are at different sites.
};

struct CoupledJob {
    std::string name;
    std::string project;
    Duration time{};
    Coupling coupling;
    std::vector<Component> components;  ///< By name.
    std::vector<Connection> connections;
};

[[nodiscard]] CoupledJob read_coupled_job(const fs::path& file);

// A campaign's file has components and connections too.

[[nodiscard]] TomlReaders readers_for(Component& it);
/// The last, which has just been read.
void check_component(std::span<const Component> components);
/// The connections end up with the components' own spelling.
void check_as_a_whole(const fs::path& file, std::span<const Component> components,
                      std::span<Connection> connections);
[[nodiscard]] int count_between(const std::string& text, int least, int most);
/// Returns the path, unless it leaves its directory.
std::string path_inside(const std::string& path);

}  // namespace htcgrid::workflow

template <>
struct htcgrid::Names<htcgrid::workflow::Start> {
    static constexpr std::array words{"plain", "mpi"};
};
