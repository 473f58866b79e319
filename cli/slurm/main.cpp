// htcgrid-slurm acts as the command of Slurm's that it is started as.
#include <algorithm>
#include <array>

#include <fmt/chrono.h>
#include <fmt/format.h>

#include "cli/display/terminal.hpp"
#include "cli/slurm/commands.hpp"
#include "libhtcgrid/base/process.hpp"
#include "libhtcgrid/base/program.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid::slurm {
namespace {

/// Programs read this to learn which options they may use.
constexpr std::string_view imitated_version = "slurm 22.05.8";

constexpr std::string_view own_help =
    R"help(Accepts Slurm's commands, such as sbatch and squeue, and runs their jobs as htcgrid tasks.
Usage: htcgrid-slurm sacct|sbatch|scancel|scontrol|sinfo|squeue|srun [OPTIONS] | --help | --version

When it is started through a link named sbatch, squeue and so on, it acts as that command.
'htcgrid env --slurm' puts such links on the PATH.

Example:
  eval "$(htcgrid env --slurm)"; sbatch --wrap hostname)help";

struct SlurmCommand {
    std::string_view name;
    int (*run)(Words);
};

constexpr auto slurm_commands = std::to_array<SlurmCommand>({{"sacct", sacct},
                                                             {"sbatch", sbatch},
                                                             {"scancel", scancel},
                                                             {"scontrol", scontrol},
                                                             {"sinfo", sinfo},
                                                             {"squeue", squeue},
                                                             {"srun", srun}});

void print_help(std::string_view name, std::string_view syntax) {
    cli::print_line(
        fmt::format("This {0} is htcgrid's. The manual page guide/slurm-commands.md says how it differs from "
                    "Slurm's.\nUsage: {0} [OPTIONS]\n\nIt knows these options:",
                    name));
    for (std::string_view entry : split(syntax, ' ')) {
        if (entry.empty()) continue;
        const std::string letter = entry[1] == ',' ? fmt::format("-{}, ", entry.front()) : "    ";
        entry = split(entry, ',').back();
        cli::print_line(
            fmt::format("  {}--{}", letter, replace_all(replace_all(entry, "=", "=VALUE"), "?", "[=VALUE]")));
    }
}

/// Slurm's commands all report a failure in this way, and programs look for it.
int run_as(const SlurmCommand& command, Words words) {
    try {
        if (environment_variable(site_commands_variable))
            become_real_command(std::string{command.name}, words, own_environment());
        return command.run(words);
    } catch (const Answered&) {
        return exit_success;
    } catch (const std::exception& error) {
        cli::note(fmt::format("{}: error: {}", command.name, error.what()));
        return 1;
    }
}

int dispatch(Words words) {
    for (const std::size_t position : {0, 1}) {
        if (position == words.size()) break;
        const auto* const command =
            std::ranges::find(slurm_commands, split(words[position], '/').back(), &SlurmCommand::name);
        if (command != slurm_commands.end()) return run_as(*command, words.subspan(position + 1));
    }
    const std::string_view option = words.size() == 2 ? std::string_view{words[1]} : "";
    if (option != "--help" && option != "--version")
        refuse("name one of Slurm's commands", Remedy{"see 'htcgrid-slurm --help'"});
    cli::print_line(option == "--help" ? std::string{own_help} : fmt::format("htcgrid-slurm {}", version()));
    return exit_success;
}

}  // namespace

ParsedOptions parse_command(std::string_view name, Words words, std::string_view syntax,
                            AfterOperand after_operand) {
    ParsedOptions parsed = workflow::parse_options(words, syntax, after_operand);
    if (parsed.find("version") != nullptr) {
        cli::print_line(imitated_version);
        throw Answered{};
    }
    if (parsed.find("help") == nullptr && parsed.find("usage") == nullptr) return parsed;
    print_help(name, syntax);
    throw Answered{};
}

void print_date_if_long(const ParsedOptions& options) {
    if (options.find("long") != nullptr && options.find("noheader") == nullptr)
        cli::print_line(fmt::format("{:%a %b %d %H:%M:%S %Y}", fmt::localtime(std::time(nullptr))));
}

void check_no_operands(const ParsedOptions& options) {
    if (!options.operands.empty()) refuse("{} is not an option", quote(options.operands.front()));
}

void become_real_command(const std::string& name, Words words, const std::vector<std::string>& environment) {
    std::vector<std::string> arguments{name};
    arguments.insert(arguments.end(), words.begin(), words.end());
    const std::string path = environment_variable("PATH").value_or("");
    for (const std::string_view directory : split(path, ':')) {
        const fs::path program = fs::path{directory} / name;
        std::error_code ignored;
        // The link may lead to another installation of htcgrid.
        if (fs::canonical(program, ignored).filename() != "htcgrid-slurm")
            ::execve(program.c_str(), c_strings(arguments).data(), c_strings(environment).data());
    }
    refuse("Slurm's own {} is not on the PATH", name);
}

}  // namespace htcgrid::slurm

int main(int argc, char** argv) {
    return htcgrid::run_program("htcgrid-slurm", [&] {
        return htcgrid::slurm::dispatch(std::vector<std::string>{argv, argv + argc});
    });
}
