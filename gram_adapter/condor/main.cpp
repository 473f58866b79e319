// htcgrid-gahp is the program that HTCondor's gridmanager starts for `grid_resource = batch htcgrid`.
#include <array>
#include <csignal>
#include <cstdlib>

#include "gram_adapter/condor/command_handler.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/program.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid::condor {
namespace {

constexpr const char* program_name = "htcgrid-gahp";
constexpr std::string_view help =
    "Passes HTCondor's jobs to an htcgrid gateway. HTCondor starts it, with no arguments.\nUsage: "
    "htcgrid-gahp [OPTIONS]\n\nOptions:\n  -h,--help   Print this help\n  --version   Print the version\n  "
    "--check     Read ~/.config/htcgrid/gahp.toml, and check that the gateway answers\n\nExample:\n  echo "
    "\"HTCGRID_GAHP = $(command -v htcgrid-gahp)\" > /etc/condor/config.d/htcgrid.conf\n";

void print(std::string_view text) {
    static_cast<void>(try_write(STDOUT_FILENO, text));
}

/// Exits without joining the threads: their work is safe to cut short, and might otherwise take minutes.
[[noreturn]] void serve() {
    static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
    CommandHandler handler{print};
    LineReader reader;
    std::array<char, 64 * kibibyte> buffer{};
    for (;;) {
        const ssize_t size = ::read(STDIN_FILENO, buffer.data(), buffer.size());
        if (size < 0 && errno == EINTR) continue;
        if (size <= 0) std::_Exit(exit_success);
        for (const Words& line : reader.consume({buffer.data(), static_cast<std::size_t>(size)})) {
            if (!handler.handle(line)) std::_Exit(exit_success);
        }
    }
}

int run(const std::vector<std::string>& arguments) {
    if (arguments.empty()) serve();
    const std::string& option = arguments.front();
    if (option == "--check") {
        const GahpSettings settings = read_gahp_settings();
        print(settings.file ? fmt::format("The settings are in {}.\n", quote(settings.file->native()))
                            : "There is no gahp.toml.\n");
        if (environment_variable("HTCGRID_URL") || environment_variable("HTCGRID_HOME"))
            print(
                "HTCondor will not see this shell's HTCGRID_URL or HTCGRID_HOME, so gahp.toml must name the "
                "gateway.\n");
        const api::AccountInfo account = api::Gateway{settings.gateway}.account();
        print(fmt::format("The gateway answers, and runs your jobs as {}.\n", printable(account.name)));
    } else if (option == "--version") {
        print(fmt::format("{} {}\n", program_name, version()));
    } else if (option == "--help" || option == "-h") {
        print(help);
    } else {
        refuse("there is no option {}", quote(option), Remedy{"see --help"});
    }
    return exit_success;
}

}  // namespace
}  // namespace htcgrid::condor

int main(int argc, char** argv) {
    using namespace htcgrid::condor;
    return htcgrid::run_program(program_name, [&] { return run({argv + 1, argv + argc}); });
}
