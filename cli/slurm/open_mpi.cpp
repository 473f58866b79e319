#include "cli/slurm/open_mpi.hpp"

#include <fcntl.h>
#include <sys/wait.h>

#include "libhtcgrid/base/command.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid::slurm {
namespace {

/// The stand-in exits with 0 when its child is killed, so that mpirun judges the rank by MPI's rules alone.
constexpr const char* stand_in_script = R"sh(sleep 2147483647 &
file=$0/$OMPI_COMM_WORLD_RANK
HTCGRID_STAND_IN=$! env -0 >"$file.new" && mv "$file.new" "$file" || exit
wait)sh";

}  // namespace

std::optional<fs::path> OpenMpiServer::find() {
    const auto known = find_program("ompi_info", environment_variable("PATH").value_or(""));
    if (!known) return std::nullopt;
    // Debian gives the plain name to any one of its MPIs.
    const fs::path on_debian = known->parent_path() / "mpirun.openmpi";
    return fs::exists(on_debian) ? on_debian : known->parent_path() / "mpirun";
}

OpenMpiServer::OpenMpiServer(const fs::path& mpirun, int ranks, fs::path directory)
    : directory_{std::move(directory)} {
    make_private_directory(directory_);
    std::vector<std::string> environment = own_environment();
    std::erase_if(environment, [](const std::string& entry) { return entry.starts_with("SLURM"); });
    const Fd nothing = open_file("/dev/null", O_RDONLY);
    const Fd log = open_file(directory_ / "log", O_WRONLY | O_CREAT | O_APPEND);
    mpirun_ = start_process(
        {.program = mpirun,
         .arguments = {mpirun, "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-n",
                       std::to_string(ranks), "/bin/sh", "-c", stand_in_script, directory_},
         .environment = std::move(environment),
         .streams = std::array{nothing.get(), log.get(), log.get()},
         .is_attached = true});
    poll_until([&] { return read_variables(ranks) || has_ended(); }, std::chrono::minutes{2});
    if (std::ssize(variables_) == ranks) return;
    const std::string cause = summarize_output(last_lines(directory_ / "log", 10));
    stop();
    refuse("Open MPI's mpirun could not serve the step: {}", cause,
           Remedy{"for a program without MPI, give --mpi=none"});
}

OpenMpiServer::~OpenMpiServer() {
    stop();
}

void OpenMpiServer::stop() noexcept {
    try {
        if (!poll_until([&] { return has_ended(); }, std::chrono::seconds{2}) && mpirun_)
            end_process(*mpirun_, SIGTERM, std::chrono::seconds{5});
    } catch (const std::exception&) {  // NOLINT(*-empty-catch): the shepherd ends whatever is left of a task
    }
    remove_tree(directory_);
}

bool OpenMpiServer::read_variables(int ranks) {
    while (std::ssize(variables_) < ranks) {
        const auto listing = try_read_file(directory_ / std::to_string(variables_.size()));
        if (!listing) return false;
        Environment& variables = variables_.emplace_back();
        for (const std::string_view entry : split(*listing, '\0')) {
            if (const std::size_t equals = entry.find('='); equals != std::string_view::npos)
                variables.emplace(entry.substr(0, equals), entry.substr(equals + 1));
        }
    }
    return true;
}

void OpenMpiServer::add_variables(int rank, Environment& environment) const {
    for (const auto& [name, value] : variables_.at(rank)) {
        if (name.starts_with("PMIX_") || name.starts_with("OMPI_") || name.starts_with("PRTE_"))
            environment[name] = value;
    }
}

void OpenMpiServer::note_exit(int rank) const {
    const auto child = to_integer<pid_t>(variables_.at(rank).at("HTCGRID_STAND_IN"));
    if (mpirun_ && child > 1) ::kill(child.value_or(0), SIGKILL);
}

bool OpenMpiServer::has_ended() {
    if (mpirun_ && ::waitpid(*mpirun_, nullptr, WNOHANG) != 0) mpirun_.reset();
    return !mpirun_;
}

}  // namespace htcgrid::slurm
