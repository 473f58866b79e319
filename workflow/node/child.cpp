#include "workflow/node/child.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <map>
#include <thread>

#include "libhtcgrid/model/fail.hpp"
#include "libhtcgrid/model/text.hpp"
#include "libhtcgrid/system/background.hpp"
#include "libhtcgrid/system/process_tree.hpp"

namespace htcgrid::workflow {
namespace {

std::vector<std::string> merged_environment(const wire::Program& program,
                                            const std::vector<std::string>& given) {
    std::map<std::string, std::string> entries;
    for (const std::string& entry : given) entries[entry.substr(0, entry.find('='))] = entry;
    for (const wire::Variable& variable : program.environment())
        entries[variable.name()] = variable.name() + "=" + variable.value();
    entries["PWD"] = "PWD=" + program.directory();
    std::vector<std::string> merged;
    merged.reserve(entries.size());
    for (auto& entry : entries) merged.push_back(std::move(entry.second));
    return merged;
}

Fd open_for_output(const fs::path& path) {
    if (path.empty()) return {};
    ::mkdir(path.parent_path().c_str(), 0777);
    return open_file(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOCTTY, 0666);
}

bool has_children() {
    pid_t reaped = 0;
    while ((reaped = ::waitpid(-1, nullptr, WNOHANG)) > 0) {
    }
    return reaped == 0;
}

/// The node's next step may read what these processes write. The shepherd ends the idle ones after the last
/// step.
void await_background() {
    BackgroundProgress progress;
    while (has_children()) {
        const Activity activity = measure_activity(ProcessTree{}.descendants(::getpid()));
        if (progress.classify(activity, Clock::now()) != BackgroundProgress::State::working) return;
        std::this_thread::sleep_for(BackgroundProgress::sample_interval);
    }
}

}  // namespace

std::vector<std::string> own_environment() {
    std::vector<std::string> entries;
    for (char* const* entry = environ; *entry != nullptr; ++entry) entries.emplace_back(*entry);
    return entries;
}

int run_child(const wire::Program& program, const std::vector<std::string>& environment) {
    if (::chdir(program.directory().c_str()) != 0) fail_on_file("enter the directory", program.directory());
    const bool is_one_file = !program.stdout_path().empty() && program.stdout_path() == program.stderr_path();
    const Fd input =
        program.stdin_path().empty() ? Fd{} : open_file(program.stdin_path(), O_RDONLY | O_NOCTTY);
    const Fd out = open_for_output(program.stdout_path());
    const Fd err = is_one_file ? Fd{} : open_for_output(program.stderr_path());
    posix_spawn_file_actions_t actions{};
    ::posix_spawn_file_actions_init(&actions);
    int number = 0;
    for (const Fd* const stream : {&input, &out, is_one_file ? &out : &err}) {
        if (*stream) ::posix_spawn_file_actions_adddup2(&actions, stream->get(), number);
        ++number;
    }
    const std::vector<std::string> arguments{program.arguments().begin(), program.arguments().end()};
    const std::vector<std::string> variables = merged_environment(program, environment);
    ::prctl(PR_SET_CHILD_SUBREAPER, 1);
    pid_t child = 0;
    const int error = ::posix_spawn(&child, arguments.at(0).c_str(), &actions, nullptr,
                                    c_strings(arguments).data(), c_strings(variables).data());
    ::posix_spawn_file_actions_destroy(&actions);
    if (error != 0)
        refuse("{}: {}{}", quote(arguments.front()), error_text(error),
               exec_failure_advice(arguments.front(), error));
    int status = 0;
    // Its orphans come to us, and must be collected as they end.
    for (pid_t ended = 0; ended != child && (ended >= 0 || errno == EINTR);)
        ended = ::waitpid(-1, &status, 0);
    await_background();
    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

}  // namespace htcgrid::workflow
