#include "libhtcgrid/base/command.hpp"

#include <sys/mman.h>
#include <sys/wait.h>

#include <fmt/format.h>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/switch_policy.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"

namespace htcgrid {
namespace {

constexpr const char* stream_name = "a command's stream";

/// Returns a file in memory. A pipe will not do, since some commands leave a process behind that would hold
/// it open.
Fd memory_file_with(std::string_view content) {
    Fd file{::memfd_create("stream", MFD_CLOEXEC)};
    if (!file) fail_on_file("make", stream_name);
    write_all(file.get(), content, stream_name);
    ::lseek(file.get(), 0, SEEK_SET);
    return file;
}

std::string content_of(const Fd& stream) {
    ::lseek(stream.get(), 0, SEEK_SET);
    return read_up_to(stream.get(), 64 * mebibyte, stream_name);
}

/// The program `timeout` enforces the limit, since we may die first, and may not signal another account's
/// process.
std::vector<std::string> wrap_with_timeout(const Command& command) {
    std::vector<std::string> words{
        "/usr/bin/timeout", "-s", "KILL",           fmt::format("{:.3f}", in_seconds(command.timeout)),
        "/usr/bin/env",     "-C", command.directory};
    words.insert(words.end(), command.words.begin(), command.words.end());
    return command.user.empty() ? words : as_user(command.user, command.environment, words);
}

}  // namespace

std::string summarize_output(std::string_view text) {
    constexpr std::ptrdiff_t max_lines = 5;
    constexpr std::size_t longest_line = 300;
    std::vector<std::string> lines;
    for (const std::string_view line : split(text, '\n')) {
        if (!trim(line).empty()) lines.push_back(printable(trim(line).substr(0, longest_line)));
    }
    return fmt::format("{}",
                       fmt::join(lines.end() - std::min(max_lines, std::ssize(lines)), lines.end(), " | "));
}

std::vector<std::string> as_user(const std::string& user, const std::vector<std::string>& environment,
                                 const std::vector<std::string>& words) {
    std::vector<std::string> all{sibling_program(switch_program), user, "/usr/bin/env"};
    // Only these variables are passed, since anybody can read a command line.
    for (const std::string& entry : environment) {
        if (entry.starts_with("LD_") || entry.starts_with("TMPDIR=")) all.push_back(entry);
    }
    all.insert(all.end(), words.begin(), words.end());
    return all;
}

CommandResult run_command(const Command& command, const std::stop_token& stop) {
    const Fd in = memory_file_with(command.input);
    const Fd out = memory_file_with("");
    const Fd err = memory_file_with("");
    const std::vector<std::string> words = wrap_with_timeout(command);
    const auto began = Clock::now();
    const pid_t child = start_process({.program = words.front(),
                                       .arguments = words,
                                       .environment = command.environment,
                                       .streams = std::array{in.get(), out.get(), err.get()}});
    int status = 0;
    pid_t ended = 0;
    poll_until([&] { return (ended = ::waitpid(child, &status, WNOHANG)) != 0 || stop.stop_requested(); },
               command.timeout + std::chrono::seconds{2});
    if (ended != child && stop.stop_requested()) fail(ErrorKind::unavailable, "the service is stopping");
    CommandResult result{.status = 128 + SIGKILL, .out = content_of(out), .err = content_of(err)};
    if (ended == child) result.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    result.has_timed_out = result.status == 128 + SIGKILL && Clock::now() - began >= command.timeout;
    return result;
}

}  // namespace htcgrid
