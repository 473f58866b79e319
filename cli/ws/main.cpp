#include <algorithm>
#include <span>

#include "cli/ws/options.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/config/arguments.hpp"

namespace htcgrid::cli {
namespace {

using Text = const std::string&;
using Mode = int (*)(const WsOptions&);

constexpr const char* program_name = "htcgrid-ws";

constexpr const char* help = R"(Submits and follows jobs over WS-GRAM, with the flags of globusrun-ws.

Usage: htcgrid-ws -submit [OPTIONS] -f JOB.xml
       htcgrid-ws -submit [OPTIONS] -c PROGRAM ARG...
       htcgrid-ws -status | -monitor | -release | -kill  -j EPR-FILE
       htcgrid-ws -validate -f JOB.xml

  -F CONTACT    The gateway: HOST, HOST:PORT or a URL (default: the job file's factoryEndpoint,
                else $HTCGRID_URL, $HTCGRID_HTTPS, or localhost:8443)
  -Ft TYPE      The factory type, such as Fork, Multi, PBS or Condor. htcgrid treats them all alike
  -Ff FILE      Read the factory's endpoint reference from this file, instead of -F and -Ft
  -f FILE       Read the job description from this XML file; - is standard input
  -c PROGRAM    Run this program with the arguments that follow. This option must come last
  -b            Batch mode: print the job's endpoint reference (EPR), and do not wait
  -o FILE       Write the job's endpoint reference to this file
  -j FILE       Read the job's endpoint reference from this file
  -J            Delegate your proxy to the job
  -S            Delegate your proxy for staging the job's files
  -s            Stream the job's output
  -so, -se FILE Append the streamed output or errors to a file
  -I ID         A submission id. Submitting again with the same id returns the existing job
  -If, -Io FILE Read the submission id from this file, or write it to this file
  -term TIME    Destroy the job at this time: +24:00 (hours and minutes from now), +90s or
                "12/31/2030 10:00" (default: never)
  -n            Do not destroy the job at its end, or at Ctrl-C
  -q            Print only errors

The long names, such as -factory and -batch, work too. -host, -p, -pft, -T and -dbg have no effect.
htcgrid-ws authenticates with $HTCGRID_TOKEN or else your proxy, and trusts the CAs in $X509_CERT_DIR.
When it follows a job, it exits with the job's own exit status, or with 1 if the job failed. It exits
with 2 for bad input or a refused request, and with 3 if the gateway cannot be reached.

Example:
  htcgrid-ws -submit -F gw.example.org -s -c /bin/hostname
)";

/// Parses the value of -term, in the syntax of globusrun-ws or as a duration like those of htcgrid.
Timestamp parse_termination_time(Text text) {
    if (!text.starts_with('+')) {
        std::tm local{.tm_isdst = -1};
        const char* const rest = ::strptime(text.c_str(), "%m/%d/%Y %H:%M", &local);
        if (rest == nullptr || *rest != '\0')
            refuse("{} is not a time such as +24:00 or \"12/31/2030 10:00\"", quote(text));
        return Timestamp{std::chrono::seconds{std::mktime(&local)}};
    }
    const bool is_hours_and_minutes = std::ranges::count(text, ':') == 1;
    return time_now() + parse_duration(text.substr(1) + (is_hours_and_minutes ? ":00" : ""));
}

void add_options(CLI::App& app, WsOptions& options) {
    for (const auto& [names, value] : std::initializer_list<std::pair<const char*, std::string*>>{
             {"-F,--factory", &options.factory},
             {"--Ft,--factory-type", &options.factory_type},
             {"--Ff,--factory-epr-file", &options.factory_file},
             {"-f,--job-description-file", &options.job_file},
             {"-j,--job-epr-file", &options.endpoint_file},
             {"-o,--job-epr-output-file", &options.output_file},
             {"-I,--submission-id", &options.submission_id},
             {"--If,--submission-id-file", &options.id_file},
             {"--Io,--submission-id-output-file", &options.id_output_file},
             {"--so,--stdout-file", &options.stdout_file},
             {"--se,--stderr-file", &options.stderr_file}}) {
        app.add_option(names, *value);
    }
    add_parsed_option(app, "--term", "TIME", "",
                      [&](Text text) { options.ends_at = parse_termination_time(text); });
    app.add_flag("-b,--batch", options.is_batch);
    app.add_flag("-J,--job-delegate", options.delegates_for_job);
    app.add_flag("-S,--staging-delegate", options.delegates_for_staging);
    app.add_flag("-s,--streaming", options.streams);
    app.add_flag("-q,--quiet", options.is_quiet);
    app.add_flag("-n,--no-cleanup", options.keeps_job);
    app.add_flag("-p,--private,--host,--host-authz,--pft,--print-fault-type,--dbg,--debug");
    app.add_option("-T,--http-timeout");
}

/// Globus gives long flags one dash, and CLI11 two.
std::vector<std::string> with_two_dashes(CLI::App& app, std::span<char* const> words,
                                         std::vector<std::string>& command) {
    std::vector<std::string> changed{program_name};
    for (auto next = words.begin(); next != words.end(); ++next) {
        std::string word = *next == std::string_view{"-usage"} ? "-help" : *next;
        if (word == "-c" || word == "-job-command") {
            command.assign(next + 1, words.end());
            if (!command.empty() && command.front() == "--") command.erase(command.begin());
            break;
        }
        if (word.size() > 2 && word.starts_with('-') && !word.starts_with("--")) word.insert(0, "-");
        const CLI::Option* const option = word.starts_with('-') ? app.get_option_no_throw(word) : nullptr;
        if (option == nullptr && word != "--version")
            refuse("there is no option {}", quote(*next), Remedy{"see 'htcgrid-ws -help'"});
        changed.push_back(word);
        if (option == nullptr || option->get_expected_min() == 0) continue;
        if (next + 1 == words.end()) refuse("{} needs a value", *next, Remedy{"see 'htcgrid-ws -help'"});
        changed.emplace_back(*++next);
    }
    return changed;
}

int run(std::span<char* const> words) {
    WsOptions options;
    std::vector<Mode> modes;
    CLI::App app{"", program_name};
    app.formatter_fn([](const CLI::App*, Text, CLI::AppFormatMode) { return help; });
    for (const auto& [name, mode] :
         std::initializer_list<std::pair<const char*, Mode>>{{"--submit", ws_submit},
                                                             {"--validate", ws_validate},
                                                             {"--status", ws_status},
                                                             {"--monitor", ws_monitor},
                                                             {"--release", ws_release},
                                                             {"--kill", ws_kill}}) {
        app.add_flag_callback(name, [&modes, chosen = mode] { modes.push_back(chosen); });
    }
    add_options(app, options);
    const std::vector<std::string> arguments = with_two_dashes(app, words, options.command);
    if (!parse_arguments(app, static_cast<int>(arguments.size()), c_strings(arguments).data()))
        return exit_success;
    if (modes.size() != 1)
        refuse("give one of -submit, -status, -monitor, -release, -kill and -validate",
               Remedy{"see 'htcgrid-ws -help'"});
    options.streams = options.streams || !options.stdout_file.empty() || !options.stderr_file.empty();
    return modes.front()(options);
}

}  // namespace
}  // namespace htcgrid::cli

int main(int argc, char** argv) {
    using namespace htcgrid::cli;
    return htcgrid::run_program(program_name, [&] { return run({argv + 1, argv + argc}); });
}
