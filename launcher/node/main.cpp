#include <sys/prctl.h>

#include "launcher/node/launcher.hpp"
#include "launcher/shepherd/shepherd.hpp"
#include "libhtcgrid/config/arguments.hpp"
#include "libhtcgrid/model/limits.hpp"
#include "libhtcgrid/model/units.hpp"
#include "libhtcgrid/system/crypto.hpp"

namespace htcgrid::node {
namespace {

constexpr const char* program_name = "htcgrid-launcher";

class ScratchDirectory {
public:
    explicit ScratchDirectory(const fs::path& parent)
        : path_{fs::absolute(parent) / ("htcgrid-" + random_token().substr(0, 12))} {
        make_private_directory(path_);
    }
    ScratchDirectory(const ScratchDirectory&) = delete;
    ScratchDirectory& operator=(const ScratchDirectory&) = delete;
    ~ScratchDirectory() { remove_tree(path_); }

    [[nodiscard]] const fs::path& path() const { return path_; }

private:
    fs::path path_;
};

void serve(LauncherOptions options) {
    ::prctl(PR_SET_CHILD_SUBREAPER, 1);
    static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
    raise_descriptor_limit();
    net::EventLoop loop;
    Launcher launcher{loop, std::move(options)};
    loop.on_signals({SIGTERM, SIGINT, SIGHUP}, [&](int) { launcher.leave("it was told to"); });
    loop.run();
    if (const auto& failure = launcher.failure()) fail(ErrorKind::unavailable, "{}", printable(*failure));
}

int run(int argc, char** argv) {
    const std::vector<int> cpus = granted_cpus();
    LauncherOptions options{
        .resources = {static_cast<int>(cpus.size()), cpus, granted_memory(), granted_gpus()},
        .patience = std::chrono::hours{1}};
    std::string ticket;
    std::string scratch = environment_variable("TMPDIR").value_or("/tmp");
    std::string overflow;
    std::string log_file;

    CLI::App app{"Runs htcgrid's tasks on this node, on the cores and GPUs that it was started with.",
                 program_name};
    app.add_option("TICKET", ticket,
                   "The private file that names the partition, its secret and its dispatchers")
        ->required();
    add_number_option(app, "--slots", options.resources.slots, 1, limits::slots, "Cores to offer");
    add_read_option(app, "--memory", "SIZE", "Memory to offer",
                    [&](const std::string& text) { options.resources.memory = parse_size(text); });
    add_read_option(app, "--patience", "TIME", "Leave when idle and out of contact for this long (1h)",
                    [&](const std::string& text) { options.patience = parse_duration(text); });
    app.add_option("--scratch", scratch, "Where to keep input files and tasks' directories ($TMPDIR)");
    app.add_option("--overflow", overflow, "Where long output goes (output/ beside the ticket)");
    app.add_option("--log", log_file, "Log to this file, of bounded size, and not to standard error");
    app.footer("Example:\n  htcgridd ticket my.ticket\n  taskset -c 2,3 htcgrid-launcher my.ticket");
    if (!parse_arguments(app, argc, argv)) return exit_success;

    if (!log_file.empty()) log::write_to(log_file);
    options.ticket = fs::absolute(ticket);
    options.overflow_directory =
        overflow.empty() ? options.ticket.parent_path() / "output" : fs::absolute(overflow);
    const ScratchDirectory directory{scratch};
    options.scratch = directory.path();
    serve(std::move(options));
    return exit_success;
}

}  // namespace
}  // namespace htcgrid::node

int main(int argc, char** argv) {
    using namespace htcgrid::node;
    return htcgrid::run_program(program_name,
                                [&] { return *argv == shepherd_name ? run_shepherd() : run(argc, argv); });
}
