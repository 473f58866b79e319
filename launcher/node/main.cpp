#include <sys/prctl.h>

#include "launcher/node/allocation.hpp"
#include "launcher/node/guard.hpp"
#include "launcher/node/launcher.hpp"
#include "launcher/node/real_machine.hpp"
#include "launcher/node/relay.hpp"
#include "launcher/shepherd/scratch_paths.hpp"
#include "launcher/shepherd/shepherd.hpp"
#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/gpus.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/temporary_directory.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/config/arguments.hpp"

namespace htcgrid::node {
namespace {

using namespace std::chrono_literals;
using Text = const std::string&;

constexpr const char* program_name = "htcgrid-launcher";

/// The launcher stops this long before a scheduler ends the allocation, to return its tasks.
constexpr Duration shutdown_margin = 10s;

struct Arguments {
    std::string ticket;
    std::string scratch = environment_variable("TMPDIR").value_or("/tmp");
    std::string overflow;
    std::string log_file;
    std::optional<Duration> time_left;
    bool leads = false;
    std::optional<std::int64_t> mark;
};

/// Whoever gives the launcher a mark kills its tasks after it has died. Without one, a guard does that.
void serve(const fs::path& ticket, std::optional<std::int64_t> given_mark, LauncherOptions options) {
    const ProcessMark mark = given_mark ? ProcessMark{*given_mark} : new_process_mark();
    options.token_prefix = token_prefix_of(mark);
    std::optional<Guard> guard;
    if (!given_mark) guard.emplace(ticket, mark);
    // Without the mark a guard could not find the tasks, and must not say that they are dead.
    if (!set_process_mark(mark) && guard) guard->dismiss();
    ::prctl(PR_SET_CHILD_SUBREAPER, 1);
    static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
    raise_descriptor_limit();
    net::EventLoop loop;
    RealMachine machine{loop, ticket};
    const std::string task_socket = options.task_socket = "htcgrid-" + random_token();
    Launcher launcher{machine, std::move(options)};
    const net::LocalListener listener{loop, task_socket,
                                      [&](const auto& channel) { launcher.accept_task_connection(channel); }};
    loop.on_signals({SIGCONT, SIGTERM, SIGINT, SIGHUP, SIGUSR1, SIGUSR2, SIGXCPU},
                    [&](int signal) { signal == SIGCONT ? launcher.pause() : launcher.terminate(); });
    loop.run();
    if (guard && !launcher.may_have_claims()) guard->dismiss();
    if (const auto& failure = launcher.failure()) fail(ErrorKind::unavailable, "{}", printable(*failure));
}

/// Returns the address at which the peers of a coupled task can reach it. The port is free now, and the
/// kernel is slow to reuse it.
std::string choose_contact() {
    std::string host = environment_variable("HTCGRID_NODE_ADDRESS").value_or("");
    if (host.empty()) host = external_address(host_name());
    return to_string(Address{host.empty() ? host_name() : host, bind_to_any_port("0.0.0.0").port});
}

void add_options(CLI::App& app, LauncherOptions& options, Arguments& arguments) {
    app.add_option("TICKET", arguments.ticket,
                   "The ticket file, which tells the launcher how to reach the gateway and holds a secret. "
                   "'htcgrid ticket' writes one")
        ->required();
    add_number_option(app, "--slots", options.resources.slots, 1, limits::slots,
                      "The number of cores that tasks may use (default: all that this process was given)")
        ->take_last();
    add_parsed_option(app, "--memory", "SIZE",
                      "The memory that tasks may use (default: all that this process was given)",
                      [&](Text text) { options.resources.memory = parse_size(text); })
        ->take_last();
    add_parsed_option(app, "--resource", "NAME=AMOUNT",
                      "Offer a named resource to tasks, such as fpga=2 (repeatable)",
                      [&](Text text) { options.resources.named.assign(text); })
        ->take_all();
    add_parsed_option(app, "--time", "TIME", "Exit after this long (default: just before the batch job ends)",
                      [&](Text text) { arguments.time_left = parse_duration(text); });
    add_parsed_option(
        app, "--patience", "TIME",
        "Exit after being idle and without contact with the gateway for this long (default: 1h)",
        [&](Text text) { options.idle_timeout = parse_duration(text); });
    app.add_option("--scratch", arguments.scratch,
                   "The directory for input files and the tasks' temporary directories (default: $TMPDIR)")
        ->type_name("DIR");
    app.add_option("--overflow", arguments.overflow,
                   "The directory for the records of what tasks have appended to shared output files "
                   "(default: output/ beside the ticket)")
        ->type_name("DIR");
    app.add_option("--log", arguments.log_file,
                   "Write the log to this file, whose size is limited, instead of standard error")
        ->type_name("FILE");
    app.option_defaults()->group("Options that only htcgrid's own batch scripts use");
    add_parsed_option(
        app, "--start-patience", "TIME",
        "Wait this long for the ticket file to appear, and for the first contact with the gateway",
        [&](Text text) { options.start_timeout = parse_duration(text); });
    app.add_flag("--lead", arguments.leads,
                 "Pass this process's environment to tasks, so that they can start processes on the batch "
                 "job's other nodes");
    app.add_option("--mark", arguments.mark,
                   "A number that marks the tasks' processes, so that the controller can find them if this "
                   "launcher dies")
        ->type_name("N");
    app.add_flag("--shared", options.is_shared, "Run each task under its owner's account");
    app.option_defaults()->group("Options");  // --version is added later.
    app.footer("Example:\n  htcgrid ticket my.ticket\n  srun --ntasks-per-node=1 htcgrid-launcher my.ticket");
}

int run(int argc, char** argv) {
    const auto began = Clock::now();
    const Environment variables = current_environment();
    const Allocation allocation = read_allocation(
        variables, try_read_file(environment_variable("PE_HOSTFILE").value_or("")).value_or(""), host_name());
    const std::vector<int> cpus = granted_cpus();
    const GpuSelection gpus = granted_gpus(variables);
    LauncherOptions options{.host = allocation.host.value_or(host_name()),
                            .resources = {allocation.cores.value_or(static_cast<int>(cpus.size())), cpus,
                                          allocation.memory.value_or(granted_memory()), gpus.devices},
                            .idle_timeout = 1h,
                            .is_in_allocation = variables.contains(in_allocation_variable),
                            .is_warned_of_end = allocation.warns_of_end};
    Arguments arguments;
    CLI::App app{
        "Runs htcgrid's tasks on this node, with the cores, memory and GPUs that it was given. htcgrid "
        "usually starts it for you, inside a batch job.",
        program_name};
    app.formatter(std::make_shared<HelpFormatter>());
    add_options(app, options, arguments);
    if (!parse_arguments(app, argc, argv)) return exit_success;

    check_offered(options.resources.named);
    if (const Amount devices = options.resources.named[gpu_resource]; devices > 0)
        options.resources.devices = choose_devices(static_cast<int>(devices / whole_amount));
    if (!arguments.log_file.empty()) log::write_to(arguments.log_file);
    if (arguments.time_left) {
        options.deadline = began + *arguments.time_left;
    } else if (const auto end = allocation.end ? allocation.end : ask_scheduler_for_end(variables)) {
        options.deadline = Clock::now() + (*end - time_now() - shutdown_margin);
    }
    if (arguments.leads) options.contact = choose_contact();
    const SetupEffect setup = effect_of_setup(variables);
    options.task_defaults = arguments.leads ? variables : setup.changed;
    options.task_prefixes = setup.added_paths;
    options.task_defaults.erase(before_setup_variable);
    options.gpu_variable = gpus.variable;
    // Intel's numbers stand for whole cards or for their tiles, so tasks must count in the way that we have.
    if (constexpr const char* numbering = "ZE_FLAT_DEVICE_HIERARCHY"; options.gpu_variable == intel_variable)
        options.task_defaults.emplace(numbering, environment_variable(numbering).value_or("COMPOSITE"));
    const fs::path ticket = fs::absolute(arguments.ticket);
    poll_until([&] { return ::access(ticket.c_str(), F_OK) == 0; }, options.start_timeout.value_or(0s));
    options.record_directory =
        arguments.overflow.empty() ? ticket.parent_path() / "output" : fs::path{arguments.overflow};
    if (!arguments.overflow.starts_with("~/"))
        options.record_directory = fs::absolute(options.record_directory);
    const TemporaryDirectory directory{new_scratch_path(arguments.scratch)};
    options.scratch = directory.root();
    serve(ticket, arguments.mark, std::move(options));
    return exit_success;
}

}  // namespace
}  // namespace htcgrid::node

int main(int argc, char** argv) {
    using namespace htcgrid::node;
    htcgrid::tune_allocator();
    const bool is_shepherd = argc > 0 && argv[argc - 1] == shepherd_name;
    return htcgrid::run_program(program_name, [&] {
        if (argc == 4 && argv[1] == htcgrid::relay_flag) return run_relay(argv[2], argv[3]);
        if (argc == 3 && argv[0] == guard_name) return run_guard(argv[1], argv[2]);
        return is_shepherd ? run_shepherd() : run(argc, argv);
    });
}
