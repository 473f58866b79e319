#include "launcher/stager/transfer.hpp"
#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/process.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/model/validate.hpp"

namespace htcgrid::stager {
namespace {

/// Globus spreads an error message over many lines.
std::string in_one_line(std::string_view text) {
    std::string line;
    for (const std::string_view piece : split(text.substr(0, 2000), '\n')) {
        if (!trim(piece).empty()) line += (line.empty() ? "" : " ") + printable(trim(piece));
    }
    return line;
}

}  // namespace

void gridftp_copy(const Transfer& transfer) {
    const std::string search_path =
        fmt::format("{}:{}", environment_variable("PATH").value_or(""), default_search_path);
    const auto program = find_program("globus-url-copy", search_path);
    if (!program)
        refuse("gsiftp needs globus-url-copy on the job's node", Remedy{"install globus-gass-copy-progs"});
    const TemporaryFile log{fs::temp_directory_path() / ("htcgrid-" + random_token())};
    ProcessSpec launch{.program = *program,
                       .arguments = {*program, "-create-dest", "-stall-timeout", "600"},
                       .environment = own_environment(),
                       .log = log.path()};
    std::vector<std::string>& words = launch.arguments;
    if (transfer.from.ends_with('/')) words.emplace_back("-recurse");
    if (!transfer.from_subject.empty()) words.insert(words.end(), {"-source-subject", transfer.from_subject});
    if (!transfer.to_subject.empty()) words.insert(words.end(), {"-dest-subject", transfer.to_subject});
    for (const std::string& url : {transfer.from, transfer.to}) words.push_back(replace_all(url, " ", "%20"));
    if (const int status = wait_for_exit(start_process(launch)); status != 0)
        refuse("globus-url-copy ended with status {}: {}", status,
               in_one_line(try_read_file(log.path()).value_or("")));
}

}  // namespace htcgrid::stager
