#include "gram_adapter/gram5/call.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/store/purge.hpp"

namespace htcgrid::gram5 {
namespace {

/// The arguments are a tag, the contact, the stream, the lines of -tail and of -follow, and the client's URL.
constexpr std::size_t fetch_argument_count = 6;
constexpr std::string_view clean_command = "globus-gass-cache -cleanup-url x-gass-cache://";

store::ForwardedStream fetch_output(const Call& call, const std::vector<std::string>& arguments) {
    const store::GridJob source = call.job_at(arguments[1], Code::unknown_job);
    const auto tail = to_integer<int>(arguments[3]);
    const auto follow = to_integer<int>(arguments[4]);
    const std::string url = arguments[5] + "/dev/stdout";
    store::ForwardedStream forwarded{.source = source.job.value_or(JobId{}),
                                     .stream = arguments[2] == "stderr" ? Stream::err : Stream::out,
                                     .url = url,
                                     .peer = call.peer_for(url),
                                     .follows = follow.has_value()};
    if (const auto lines = tail ? tail : follow)
        forwarded.position =
            store::start_of_last_lines(call.connection(), forwarded.source, forwarded.stream, *lines);
    return forwarded;
}

void clean(const Call& call, std::string_view contact) {
    const store::GridJob job = call.job_at(contact, Code::unknown_job);
    // Check the proxy first, so that a refused request changes nothing.
    static_cast<void>(call.delegated_proxy(std::nullopt));
    store::destroy(call.database, job);
    try {
        if (job.job) store::purge(call.database, job.owner, {*job.job}, store::save_outcome);
    } catch (const Error& error) {
        // A job that is still stopping, or has files to clean up, stays until it is purged by other means.
        if (error.kind() != ErrorKind::conflict) throw;
    }
}

}  // namespace

std::optional<std::vector<store::ForwardedStream>> emulate_helper_job(const Call& call,
                                                                      const gram::rsl::Attributes& job) {
    if (job.word("dry_run") == "yes") return std::nullopt;
    const std::string program = job.word("executable");
    const std::vector<std::string> arguments = job.words("arguments");
    if (program.ends_with("/globus-job-get-output-helper") && arguments.size() == fetch_argument_count)
        return std::vector{fetch_output(call, arguments)};
    const std::size_t mark = arguments.size() == 2 ? arguments.back().find(clean_command) : std::string::npos;
    if (!program.ends_with("/globus-sh-exec") || mark == std::string::npos) return std::nullopt;
    const std::string_view names = std::string_view{arguments.back()}.substr(mark + clean_command.size());
    clean(call, names.substr(0, names.find("stdout ")));
    return std::vector<store::ForwardedStream>{};
}

}  // namespace htcgrid::gram5
