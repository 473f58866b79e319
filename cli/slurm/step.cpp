#include "cli/slurm/step.hpp"

#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <cstring>

#include "cli/display/terminal.hpp"
#include "cli/slurm/open_mpi.hpp"
#include "cli/slurm/pmi.hpp"
#include "cli/slurm/step_share.hpp"
#include "cli/slurm/step_streams.hpp"
#include "libhtcgrid/base/process_tree.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/model/validate.hpp"

namespace htcgrid::slurm {
namespace {

using namespace std::chrono_literals;

/// The time between SIGTERM and SIGKILL when srun ends a step.
constexpr auto step_kill_grace = 5s;
/// The status that Slurm gives a rank whose program cannot be run.
constexpr int status_without_program = 2;

struct Rank {
    std::optional<pid_t> process{};  ///< It is absent once the rank has ended.
    Fd pmi_socket{};
    std::string pmi_request{};
};

/// srun passes signals on to the ranks, so it must not die of them.
Fd block_and_watch_signals() {
    sigset_t signals{};
    sigfillset(&signals);
    for (const int stopping : {SIGTSTP, SIGTTIN, SIGTTOU}) sigdelset(&signals, stopping);
    static_cast<void>(std::signal(SIGCHLD, SIG_DFL));  // An inherited SIG_IGN would make waitpid fail.
    ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
    return Fd{::signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK)};
}

class RunningStep {
public:
    RunningStep(const StepPlan& plan, const fs::path& directory)
        : plan_{plan},
          share_{plan, directory},
          streams_{plan, share_.step()},
          pmi_{plan.ranks()},
          ranks_(plan.ranks()) {
        if (const auto mpirun = plan.offers_pmix ? OpenMpiServer::find() : std::nullopt)
            open_mpi_.emplace(*mpirun, plan.ranks(), directory / fmt::format("open-mpi-{}", ::getpid()));
        if (plan.time_limit > Duration{}) deadline_ = Clock::now() + plan.time_limit;
    }

    int run() {
        try {
            for (int rank = 0; rank < plan_.ranks(); ++rank) start(rank);
            while (std::ranges::any_of(ranks_, [](const Rank& rank) { return rank.process.has_value(); }))
                serve();
            streams_.finish();
        } catch (const Error&) {
            signal_ranks(SIGKILL);
            throw;
        }
        // Ranks may handle SIGTERM and exit with 0, but a step that was cut short has not done its work.
        return is_ending_ ? std::max(status_, 1) : status_;
    }

private:
    void start(int number) {
        Rank& rank = ranks_[number];
        const std::vector<std::string>& command = plan_.commands[number];
        Environment variables = rank_environment(plan_, share_.step(), number, share_.devices());
        variables["SLURM_TASK_PID"] = std::to_string(::getpid());
        if (!plan_.directory.empty()) variables["PWD"] = fs::current_path();
        if (open_mpi_) open_mpi_->add_variables(number, variables);
        const std::array<Fd, 3> streams = streams_.open_for(number);
        ProcessSpec spec{.program = find_step_program(command.front(), {}).value_or(command.front()),
                         .arguments = command,
                         .streams = std::array{streams[0].get(), streams[1].get(), streams[2].get()},
                         .is_attached = true};
        Fd their_socket;
        if (plan_.offers_pmi) {
            std::array<int, 2> ends{};
            if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
                refuse("no socket could be made: {}", error_text());
            rank.pmi_socket = Fd{ends[0]};
            their_socket = Fd{ends[1]};
            spec.pass_fds = {their_socket.get()};
            variables["PMI_FD"] = "3";
            variables["PMI_RANK"] = std::to_string(number);
            variables["PMI_SIZE"] = std::to_string(plan_.ranks());
        }
        for (const auto& [name, value] : variables)
            spec.environment.push_back(fmt::format("{}={}", name, value));
        try {
            rank.process = start_process(spec);
        } catch (const FileError& error) {
            note_end(number, status_without_program, error.what());
        }
    }

    void serve() {
        std::vector<pollfd> watched{{signals_.get(), POLLIN, 0}};
        for (const Rank& rank : ranks_) watched.push_back({rank.pmi_socket.get(), POLLIN, 0});
        streams_.watch(watched);
        const auto left = std::chrono::ceil<std::chrono::milliseconds>(
            std::clamp<Clock::duration>(deadline_ - Clock::now(), 0s, 1h));
        ::poll(watched.data(), watched.size(), static_cast<int>(left.count()));
        streams_.copy();
        for (int rank = 0; rank < plan_.ranks(); ++rank) {
            if (watched[1 + rank].revents != 0) serve_pmi(rank);
        }
        for (signalfd_siginfo received{}; ::read(signals_.get(), &received, sizeof received) > 0;) {
            const auto signal = static_cast<int>(received.ssi_signo);
            if (signal == SIGCHLD) collect_ranks();
            if (signal != SIGCHLD && signal != SIGPIPE) signal_ranks(signal);
        }
        if (Clock::now() < deadline_) return;
        if (is_ending_) signal_ranks(SIGKILL);
        end_step("its time is up");
        deadline_ = Clock::now() + step_kill_grace;
    }

    void serve_pmi(int number) {
        Rank& rank = ranks_[number];
        std::array<char, 4096> piece{};
        const ssize_t size = ::recv(rank.pmi_socket.get(), piece.data(), piece.size(), MSG_DONTWAIT);
        if (size <= 0) rank.pmi_socket = {};
        std::string& text = rank.pmi_request.append(piece.data(), std::max<ssize_t>(size, 0));
        for (std::size_t end = text.find('\n'); end != std::string::npos;
             end = text.erase(0, end + 1).find('\n')) {
            for (const auto& [recipient, line] : pmi_.receive(number, std::string_view{text}.substr(0, end)))
                static_cast<void>(try_write(ranks_[recipient].pmi_socket.get(), line));
        }
        // The rank that aborts is given a moment to exit with its own status.
        if (pmi_.is_aborted() && !is_ending_) deadline_ = std::min(deadline_, Clock::now() + 1s);
    }

    void collect_ranks() {
        for (int number = 0; number < plan_.ranks(); ++number) {
            const std::optional<pid_t> process = ranks_[number].process;
            int status = 0;
            if (!process || ::waitpid(*process, &status, WNOHANG) <= 0) continue;
            if (WIFEXITED(status)) {
                note_end(number, WEXITSTATUS(status),
                         fmt::format("Exited with exit code {}", WEXITSTATUS(status)));
            } else {
                // NOLINTNEXTLINE(*-mt-unsafe): glibc gives each thread a buffer of its own
                note_end(number, 128 + WTERMSIG(status), ::strsignal(WTERMSIG(status)));
            }
        }
        if (open_mpi_ && open_mpi_->has_ended()) end_step("Open MPI has given it up");
    }

    void note_end(int rank, int status, std::string_view failure) {
        ranks_[rank].process.reset();
        status_ = std::max(status_, status);
        if (status != 0) cli::note(fmt::format("srun: error: {}: task {}: {}", host_name(), rank, failure));
        if (open_mpi_) open_mpi_->note_exit(rank);
        if (pmi_.is_active(rank)) end_step(fmt::format("task {} has ended without finishing MPI", rank));
        if (status != 0 && plan_.kills_on_failure) end_step(fmt::format("task {} has failed", rank));
        if (plan_.wait_after_first_exit > Duration{})
            deadline_ = std::min(deadline_, Clock::now() + plan_.wait_after_first_exit);
    }

    void end_step(std::string_view cause) {
        const bool has_ranks =
            std::ranges::any_of(ranks_, [](const Rank& rank) { return rank.process.has_value(); });
        if (!has_ranks || std::exchange(is_ending_, true)) return;
        cli::note(fmt::format("srun: error: ending step {}, because {}", share_.step(), cause));
        signal_ranks(SIGTERM);
        deadline_ = Clock::now() + step_kill_grace;
    }

    /// As under Slurm, a signal reaches all processes of a step.
    void signal_ranks(int signal) const {
        const ProcessTree tree;
        for (const Rank& rank : ranks_) {
            if (!rank.process) continue;
            ::kill(*rank.process, signal);
            tree.signal_descendants(*rank.process, signal);
        }
    }

    const StepPlan& plan_;
    StepShare share_;
    StepStreams streams_;
    PmiServer pmi_;
    std::vector<Rank> ranks_;
    Fd signals_ = block_and_watch_signals();
    std::optional<OpenMpiServer> open_mpi_;
    Clock::time_point deadline_ = Clock::time_point::max();
    int status_ = 0;
    bool is_ending_ = false;
};

}  // namespace

std::optional<fs::path> find_step_program(const std::string& name, const fs::path& directory) {
    return find_program(name, environment_variable("PATH").value_or(std::string{default_search_path}) + ":.",
                        directory);
}

int run_step(const StepPlan& plan, const fs::path& directory) {
    if (!plan.directory.empty() && ::chdir(plan.directory.c_str()) != 0)
        fail_on_file("enter the directory", plan.directory);
    raise_descriptor_limit();
    return RunningStep{plan, directory}.run();
}

}  // namespace htcgrid::slurm
