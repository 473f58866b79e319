// Starting long-lived programs, and finding them again after their parent has died.
#pragma once

#include <sys/types.h>

#include <array>
#include <chrono>
#include <csignal>
#include <functional>
#include <initializer_list>
#include <optional>
#include <string>
#include <vector>

#include <htcgrid/error.hpp>

#include "libhtcgrid/base/files.hpp"
#include "libhtcgrid/base/host.hpp"

namespace htcgrid {

using Clock = std::chrono::steady_clock;

struct ProcessSpec {
    fs::path program;
    std::vector<std::string> arguments;  ///< The first is the name that the program sees as its own.
    std::vector<std::string> environment;
    fs::path log;  ///< Standard output and error are appended here. If it is empty, they go where ours do.
    std::vector<int> pass_fds;  ///< These become descriptors 3, 4 and so on. No others are inherited.
    std::optional<Account> account;
    std::optional<std::array<int, 3>> streams;  ///< Descriptors 0 to 2, in place of `log`.
    /// Whether it keeps our session, directory, ignored signals and inheritable descriptors, as a shell's
    /// child does. Otherwise it starts in "/", in a session of its own.
    bool is_attached = false;
    bool has_own_group =
        false;  ///< Whether an attached process leads a new process group, which Ctrl-C does not reach.
};

/// Starts the program with no signals blocked. Throws a FileError if it cannot run.
pid_t start_process(const ProcessSpec& spec);

/// Throws the FileError for a program that execve has refused. `name` is how the user has given it.
[[noreturn]] void fail_to_execute(const std::string& name, const fs::path& program, int error_number);

/// Waits for a child and returns its exit code, or 128 plus the signal.
int wait_for_exit(pid_t child);

/// Closes that descriptor and all higher ones. It is safe in the child of a threaded process.
void close_descriptors_from(int first) noexcept;

/// Collects every child that has ended, but for those that other threads have started.
void reap_children();

/// NAME=VALUE strings as execve wants them. They point into `strings`.
[[nodiscard]] std::vector<char*> c_strings(const std::vector<std::string>& strings);

/// Our own variables, as NAME=VALUE.
[[nodiscard]] std::vector<std::string> own_environment();

/// The variables that a service or launcher may inherit from us. They are enough to run, and hold nothing
/// private.
[[nodiscard]] std::vector<std::string> service_environment();

/// This variable is set for a gateway and its launcher if they were started inside a batch job, whose end
/// will end them.
inline constexpr const char* in_allocation_variable = "HTCGRID_IN_ALLOCATION";

/// This variable is set for the commands that htcgrid gives to a site's scheduler. If the PATH leads one to
/// htcgrid's own command of that name, that runs the scheduler's instead.
inline constexpr const char* site_commands_variable = "HTCGRID_SITE_COMMANDS";

/// Raises the soft limits that would end or fail a long-lived process. They were meant for the shell that
/// happened to start it.
void raise_soft_limits();

/// Finds one of htcgrid's programs beside this one, or else on the PATH.
[[nodiscard]] fs::path sibling_program(std::string_view name);

/// Searches as execvp does. A relative result is relative to `directory`.
[[nodiscard]] std::optional<fs::path> find_program(std::string_view name, std::string_view search_path,
                                                   const fs::path& directory = {});

/// A line of /proc/PID/stat.
struct ProcessStatus {
    pid_t pid = 0;
    pid_t parent = 0;
    bool is_zombie = false;
    std::int64_t start_ticks = 0;
    std::int64_t resident_bytes = 0;
    std::chrono::microseconds cpu_time{};  ///< It includes the time of children that it has waited for.
    bool is_runnable = false;              ///< Whether it is running, or waits for a core or a disk.
};

[[nodiscard]] std::optional<ProcessStatus> process_status(pid_t pid);

/// Identifies a process uniquely, even after its pid is used again or the machine restarts.
[[nodiscard]] std::string process_identity(pid_t pid);

/// The pid of the process with that identity, if it still runs.
[[nodiscard]] std::optional<pid_t> find_live_process(std::string_view identity);

/// Polls until the condition holds, and returns whether it did in time.
bool poll_until(const std::function<bool()>& condition, Clock::duration timeout);

/// Asks a process to end with `signal`, and kills it if it still runs after the timeout.
void end_process(pid_t pid, int signal, Clock::duration timeout);

/// Blocks signals in this thread and those that it starts later, so that they can be waited for.
class SignalWaiter {
public:
    SignalWaiter(std::initializer_list<int> signals);
    [[nodiscard]] std::optional<int> wait(Clock::duration timeout) const;

private:
    sigset_t signals_{};
};

}  // namespace htcgrid
