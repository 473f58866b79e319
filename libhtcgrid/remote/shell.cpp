#include "libhtcgrid/remote/shell.hpp"

#include <fcntl.h>

#include <csignal>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/process.hpp"

namespace htcgrid {
namespace {

struct PipeEnds {
    Fd read_end;
    Fd write_end;
};

PipeEnds open_pipe_ends() {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) fail_on_file("make", "a pipe");
    return {Fd{ends[0]}, Fd{ends[1]}};
}

std::string with_start_mark(const std::string& script) {
    return fmt::format("echo; echo {}\n{}", ssh_mark, script);
}

/// Whoever sent us SIGTERM has probably ended our scripts too, so their results would mislead.
void throw_if_terminating() {
    sigset_t pending{};
    if (::sigpending(&pending) == 0 && ::sigismember(&pending, SIGTERM) == 1)
        fail(ErrorKind::unavailable, "it was interrupted");
}

}  // namespace

pid_t start_attached(const std::vector<std::string>& words, int in, int out) {
    return start_process(
        {.program = words.front(),
         .arguments = words,
         .environment = own_environment(),
         .streams = std::array{in < 0 ? STDIN_FILENO : in, out < 0 ? STDOUT_FILENO : out, STDERR_FILENO},
         .is_attached = true});
}

Shell::Shell(const SiteDefinition& site, const fs::path& sockets) : host_{site.ssh}, starts_at_home_{true} {
    if (!site.ssh.empty()) ssh_.emplace(site, sockets);
}

pid_t Shell::start(const std::string& script, int in, int out) const {
    throw_if_terminating();
    if (ssh_) return start_attached(ssh_->command_to_run(script), in, out);
    return start_attached({"/bin/sh", "-c", (starts_at_home_ ? "cd || exit\n" : "") + script}, in, out);
}

int Shell::await(pid_t child) const {
    const int status = wait_for_exit(child);
    throw_if_terminating();
    if (ssh_ && status == ssh_failure) fail(ErrorKind::unavailable, "the connection to {} was lost", host_);
    return status;
}

int Shell::run(const std::string& script) const {
    const Fd dev_null = open_file("/dev/null", O_RDWR);
    return await(start(script, dev_null.get(), dev_null.get()));
}

std::string Shell::output_of(const std::string& script) const {
    PipeEnds ends = open_pipe_ends();
    const pid_t child =
        start(with_start_mark(script), open_file("/dev/null", O_RDONLY).get(), ends.write_end.get());
    ends.write_end = {};
    const std::string output = read_up_to(ends.read_end.get(), mebibyte, "a pipe");
    ends.read_end = {};
    static_cast<void>(await(child));
    const std::size_t mark = output.find(fmt::format("{}\n", ssh_mark));
    return mark == std::string::npos ? "" : output.substr(mark + ssh_mark.size() + 1);
}

bool pipe_between(const Shell& sender, const std::string& sending, const Shell& receiver,
                  const std::string& receiving) {
    PipeEnds ends = open_pipe_ends();
    const Fd dev_null = open_file("/dev/null", O_RDWR);
    const pid_t first = sender.start(with_start_mark(sending), dev_null.get(), ends.write_end.get());
    const pid_t second = receiver.start(
        fmt::format("while IFS= read -r line && [ \"$line\" != {} ]; do :; done\n{}", ssh_mark, receiving),
        ends.read_end.get(), dev_null.get());
    ends = {};
    int received = 0;
    try {
        received = receiver.await(second);
    } catch (const Error&) {
        wait_for_exit(first);
        throw;
    }
    return sender.await(first) == 0 && received == 0;
}

}  // namespace htcgrid
