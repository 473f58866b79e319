// The file of a coupled job. docs/coupled.md has each key.
#pragma once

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

}  // namespace htcgrid::workflow

template <>
struct htcgrid::Names<htcgrid::workflow::Start> {
    static constexpr std::array words{"plain", "mpi"};
};
