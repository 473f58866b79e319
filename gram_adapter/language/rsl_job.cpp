#include "gram_adapter/language/rsl_job.hpp"

#include <algorithm>
#include <filesystem>

#include <fmt/core.h>

#include "libhtcgrid/model/limits.hpp"
#include "libhtcgrid/model/stages.hpp"
#include "libhtcgrid/model/text.hpp"
#include "libhtcgrid/model/validate.hpp"
#include "libhtcgrid/system/host.hpp"

namespace htcgrid::gram::rsl {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view cache_scheme = "x-gass-cache://";
constexpr std::string_view spool_prefix = ".htcgrid-gram-";

const char* attribute_of(Stream stream) {
    return stream == Stream::out ? "stdout" : "stderr";
}

bool is_url(std::string_view text) {
    const std::size_t end = text.find("://");
    return scheme_of(text) || (end != std::string_view::npos && text.find('/') > end);
}

bool is_local(std::string_view text) {
    return !is_url(text) || scheme_of(text) == Scheme::file;
}

/// The host of a URL such as https://HOST:PORT/dev/stdout.
std::optional<std::string_view> host_of_terminal(std::string_view url) {
    const std::vector<std::string_view> parts = split(url, '/');
    if (parts.size() != 5 || parts[0] != "https:" || parts[3] != "dev" ||
        (parts[4] != "stdout" && parts[4] != "stderr"))
        return std::nullopt;
    return parts[2].substr(0, parts[2].rfind(':'));
}

std::optional<Duration> commit_time_of(const Attributes& attributes) {
    constexpr int usual_seconds = 60;
    const std::string word = attributes.word("two_phase");
    if (word == "yes") return std::chrono::seconds{usual_seconds};
    const int seconds = word == "no" ? 0 : attributes.number("two_phase", 0).value_or(0);
    if (seconds == 0) return std::nullopt;
    return std::chrono::seconds{seconds};
}

GramJob read_plain_attributes(const Attributes& given) {
    const auto minutes = [&](std::string_view name) {
        return std::chrono::minutes{given.number(name, 0).value_or(0)};
    };
    const Duration any_time = minutes("max_time");
    return {.directory = given.word("directory"),
            .arguments = given.words("arguments"),
            .environment = given.pairs("environment"),
            .library_paths = given.words("library_path"),
            .type = find_name<JobType>(given.word("job_type")).value_or(JobType::multiple),
            .count = given.number("count", 1).value_or(1),
            .host_count = given.number("host_count", 1).value_or(1),
            .project = given.word("project"),
            .queue = given.word("queue"),
            .wall_time = given.has("max_wall_time") ? minutes("max_wall_time") : any_time,
            .cpu_time = minutes("max_cpu_time"),
            .max_memory = given.number("max_memory", 0).value_or(0) * mebibyte,
            .min_memory = given.number("min_memory", 0).value_or(0) * mebibyte,
            .name = given.word("job_name"),
            .mode = find_name<NodeMode>(given.word("node_mode")).value_or(NodeMode::vn),
            .has_variables = false};
}

/// Works out the job's files. What comes from a URL or goes to one, and has no path of its own, lies
/// meanwhile in a private spool directory.
class FilePlanner {
public:
    FilePlanner(const Attributes& given, const Surroundings& around, GramJob& job)
        : given_{given}, around_{around}, job_{job}, directory_{fs::path{around.base} / job.directory} {}

    std::vector<LiveStream> plan() {
        if (std::ssize(directory_.native()) > limits::path_bytes) {
            given_.refuse(
                "directory", Code::bad_directory,
                fmt::format("is longer than the limit of {} bytes", with_commas(limits::path_bytes)));
        }
        if (!given_.scratch_directory().empty()) own_directory(given_.scratch_directory());
        job_.executable = input("executable", Code::staging_executable);
        job_.stdin_path = input("stdin", Code::staging_stdin);
        for (const char* const name : {"file_stage_in", "file_stage_in_shared"}) {
            for (const auto& [from, to] : given_.pairs(name))
                job_.stage_in.transfers.push_back(
                    {remote(name, from, Code::stage_in_failed), place(name, to, Code::stage_in_failed)});
        }
        if (given_.has("remote_io_url")) {
            const std::string file = spooled("remote_io_url");
            job_.stage_in.transfers.push_back(
                {url_holding(given_.word("remote_io_url") + "\n"), url_of_path(file)});
            job_.environment.emplace_back("GLOBUS_REMOTE_IO_URL", file);
        }
        plan_output();
        for (const std::string& path : given_.words("file_clean_up"))
            job_.clean_up.transfers.push_back({place("file_clean_up", path, Code::bad_clean_up)});
        return live_;
    }

private:
    void own_directory(const std::string& path) {
        job_.directories.push_back(url_of_path(path) + "/");
        job_.clean_up.transfers.push_back({job_.directories.back()});
    }

    std::string spooled(std::string_view name) {
        const fs::path spool =
            fs::path{around_.account.scratch} / fmt::format("{}{}", spool_prefix, around_.job_id);
        if (!std::exchange(has_spool_, true)) own_directory(spool);
        return spool / name;
    }

    [[nodiscard]] std::string remote(std::string_view name, const std::string& url, Code code) const {
        if (scheme_of(url)) return url;
        given_.refuse(name, code,
                      fmt::format("needs a file, http, https or gsiftp URL, and not {}", quote(url)));
    }

    /// The URL of a path or of a URL.
    [[nodiscard]] std::string place(std::string_view name, const std::string& text, Code code) const {
        if (std::ssize(job_.stage_in.transfers) + std::ssize(job_.stage_out.transfers) +
                std::ssize(job_.clean_up.transfers) >
            3 * limits::staged_files)
            given_.refuse(
                name, code,
                fmt::format("has more files than the limit of {}", with_commas(limits::staged_files)));
        // It would stand for the whole of the job's directory.
        if (text.empty()) given_.refuse(name, code, "has an empty path");
        return is_url(text) ? remote(name, text, code) : url_of_path(directory_ / text);
    }

    static std::string path_of(const std::string& local) {
        return is_url(local) ? path_of_file_url(local) : local;
    }

    std::string input(const char* name, Code code) {
        const std::string source = given_.word(name);
        if (is_local(source)) return path_of(source);
        std::string path = spooled(name);
        job_.stage_in.transfers.push_back({remote(name, source, code), url_of_path(path)});
        if (job_.name.empty() && code == Code::staging_executable)
            job_.name = printable(file_name_in(source).substr(0, 60));
        return path;
    }

    void plan_output() {
        std::vector<std::string> out = given_.destinations("stdout");
        std::vector<std::string> err = given_.destinations("stderr");
        for (const auto& [from, to] : given_.pairs("file_stage_out")) {
            // A name in the cache is only a way to refer to a stream.
            std::vector<std::string>& stream = std::ranges::count(out, from) > 0 ? out : err;
            if (from.starts_with(cache_scheme) && std::ranges::count(stream, from) > 0) {
                stream.push_back(to);
            } else {
                job_.stage_out.transfers.push_back({place("file_stage_out", from, Code::stage_out_failed),
                                                    remote("file_stage_out", to, Code::stage_out_failed)});
            }
        }
        job_.stdout_path = plan_stream(Stream::out, out);
        job_.stderr_path =
            err == out && !job_.stdout_path.empty() ? job_.stdout_path : plan_stream(Stream::err, err);
    }

    /// Returns the file that the stream is written to, if any.
    std::string plan_stream(Stream stream, const std::vector<std::string>& destinations) {
        const char* const name = attribute_of(stream);
        const Code code = stream == Stream::out ? Code::cannot_write_stdout : Code::cannot_write_stderr;
        bool& is_kept = stream == Stream::out ? job_.keeps_stdout : job_.keeps_stderr;
        std::vector<std::string> copies;
        for (const std::string& destination : destinations) {
            if (!around_.client_host.empty() && host_of_terminal(destination) == around_.client_host) {
                live_.push_back({stream, destination});
                is_kept = true;
            } else if (destination.starts_with(cache_scheme)) {
                is_kept = true;
            } else if (destination != "/dev/null") {
                copies.push_back(destination);
            }
        }
        if (copies.empty()) return is_kept || destinations.empty() ? "" : "/dev/null";
        if (copies.size() == 1 && is_local(copies.front())) return path_of(copies.front());
        is_kept = true;  // The spool goes even if no copy can be made.
        std::string path = spooled(name);
        for (const std::string& copy : copies)
            job_.stage_out.transfers.push_back({url_of_path(path), place(name, copy, code)});
        return path;
    }

    const Attributes& given_;
    const Surroundings& around_;
    GramJob& job_;
    fs::path directory_;
    bool has_spool_ = false;
    std::vector<LiveStream> live_;
};

Job read_unchecked(const Attributes& attributes, const Surroundings& around) {
    GramJob asked = read_plain_attributes(attributes);
    Job job{.live = FilePlanner{attributes, around, asked}.plan(),
            .commit_time = commit_time_of(attributes),
            .is_dry_run = attributes.word("dry_run") == "yes"};
    if (asked.executable.empty()) attributes.refuse("executable", Code::bad_executable, "is empty");
    job.description = translate(asked, {}, around.base);
    validate(job.description);
    return job;
}

}  // namespace

Attributes evaluate(const Spec& request, const Surroundings& around) {
    const std::string& contact = around.contact.empty() ? around.job_id : around.contact;
    const auto [system, release] = operating_system();
    return {request,
            {{"HOME", around.account.home},
             {"LOGNAME", around.account.name},
             {"GLOBUS_ID", around.subject},
             {"GLOBUS_LOCATION", around.account.location},
             {"GLOBUS_GRAM_JOB_CONTACT", contact},
             {"GLOBUS_CACHED_STDOUT", fmt::format("{}{}stdout", cache_scheme, contact)},
             {"GLOBUS_CACHED_STDERR", fmt::format("{}{}stderr", cache_scheme, contact)},
             {"GLOBUS_GATEKEEPER_HOST", around.gatekeeper.host},
             {"GLOBUS_GATEKEEPER_PORT", std::to_string(around.gatekeeper.port)},
             {"GLOBUS_GATEKEEPER_SUBJECT", around.gatekeeper_subject},
             {"GLOBUS_HOST_OSNAME", system},
             {"GLOBUS_HOST_OSVERSION", release},
             {"GLOBUS_HOST_CPUTYPE", machine_type()},
             {"GLOBUS_HOST_MANUFACTURER", "unknown"}},
            around.account.home,
            around.job_id};
}

Job read_job(const Attributes& attributes, const Surroundings& around) {
    attributes.check_suits(Purpose::submit);
    if (!attributes.has("executable"))
        throw GramError{Code::executable_missing, "the job names no executable"};
    if (const std::string user = attributes.word("username"); !user.empty() && user != around.account.name) {
        attributes.refuse("username", Code::not_authorised,
                          fmt::format("is {}, and you are {}", quote(user), quote(around.account.name)));
    }
    try {
        return read_unchecked(attributes, around);
    } catch (const GramError&) {
        throw;
    } catch (const Error& error) {
        throw GramError{Code::bad_rsl, error.what()};
    }
}

std::vector<LiveStream> read_live_streams(const Attributes& attributes) {
    std::vector<LiveStream> live;
    for (const Stream stream : {Stream::out, Stream::err}) {
        for (const std::string& url : attributes.destinations(attribute_of(stream))) {
            if (!host_of_terminal(url)) {
                attributes.refuse(
                    attribute_of(stream), stream == Stream::out ? Code::bad_stdout : Code::bad_stderr,
                    "of a job that exists can go only to the client's /dev/stdout or /dev/stderr");
            }
            live.push_back({stream, url});
        }
    }
    return live;
}

Code code_for_failed_stage_in(const Transfer& transfer) {
    const fs::path target = transfer.to;
    if (target.parent_path().filename().native().starts_with(spool_prefix)) {
        if (target.filename() == "executable") return Code::staging_executable;
        if (target.filename() == "stdin") return Code::staging_stdin;
    }
    return transfer.from.empty() ? Code::no_scratch : Code::stage_in_failed;
}

}  // namespace htcgrid::gram::rsl
