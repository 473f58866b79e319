// Lets the ranks of a step find each other if they use Open MPI.
//
// Open MPI needs a PMIx server, and its own mpirun is one. So mpirun starts a stand-in for each rank, which
// only writes down its variables and waits. The real rank gets those variables, and connects in the
// stand-in's place.
#pragma once

#include "libhtcgrid/base/process.hpp"

namespace htcgrid::slurm {

class OpenMpiServer {
public:
    /// Returns Open MPI's mpirun, if Open MPI is on the PATH.
    [[nodiscard]] static std::optional<fs::path> find();

    /// Returns once all stand-ins have started. It keeps its files in `directory`, which it makes.
    OpenMpiServer(const fs::path& mpirun, int ranks, fs::path directory);
    OpenMpiServer(const OpenMpiServer&) = delete;
    OpenMpiServer& operator=(const OpenMpiServer&) = delete;
    ~OpenMpiServer();

    void add_variables(int rank, Environment& environment) const;
    /// Ends the rank's stand-in. If the rank has left MPI without finishing, mpirun then gives up.
    void note_exit(int rank) const;
    /// Collects mpirun if it has ended, and returns whether it has.
    [[nodiscard]] bool has_ended();

private:
    [[nodiscard]] bool read_variables(int ranks);
    void stop() noexcept;

    fs::path directory_;
    std::optional<pid_t> mpirun_;
    std::vector<Environment> variables_;
};

}  // namespace htcgrid::slurm
