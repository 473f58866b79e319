#include "gram_adapter/language/rsl_job.hpp"

#include <algorithm>
#include <filesystem>

#include <fmt/core.h>

#include "libhtcgrid/base/host.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/url.hpp"
#include "libhtcgrid/model/stages.hpp"
#include "libhtcgrid/model/validate.hpp"

namespace htcgrid::gram::rsl {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view cache_scheme = "x-gass-cache://";
constexpr std::string_view spool_prefix = ".htcgrid-gram-";

const char* attribute_of(Stream stream) {
    return stream == Stream::out ? "stdout" : "stderr";
}

/// A file URL may have a single slash, as in file:/tmp/a.
bool is_given_as_url(std::string_view text) {
    return scheme_of(text) || is_url(text);
}

bool is_local(std::string_view text) {
    return !is_given_as_url(text) || scheme_of(text) == Scheme::file;
}

/// Returns the host of a URL such as https://HOST:PORT/dev/stdout, or nothing for any other URL.
std::optional<std::string> host_of_terminal(std::string_view text) {
    const std::optional<Url> url = try_parse_url(text);
    if (!url || url->scheme != "https" || !is_one_of(url->path, {"/dev/stdout", "/dev/stderr"}))
        return std::nullopt;
    return url->address.host;
}

std::optional<Duration> commit_timeout_of(const Attributes& attributes) {
    constexpr int default_seconds = 60;
    const std::string word = attributes.word("two_phase");
    if (word == "yes") return std::chrono::seconds{default_seconds};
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

/// Works out the job's files and transfers. A file that comes from a URL or goes to one, and has no path of
/// its own, is kept meanwhile in a private spool directory.
class FileMapper {
public:
    FileMapper(const Attributes& given, const RequestOrigin& origin, GramJob& job)
        : given_{given}, origin_{origin}, job_{job}, directory_{fs::path{origin.base} / job.directory} {}

    std::vector<LiveStream> map_files() {
        if (std::ssize(directory_.native()) > limits::path_bytes) {
            given_.refuse(
                "directory", Code::bad_directory,
                fmt::format("is longer than the limit of {} bytes", with_commas(limits::path_bytes)));
        }
        if (!given_.scratch_directory().empty()) add_temporary_directory(given_.scratch_directory());
        job_.executable = input("executable", Code::staging_executable);
        job_.stdin_path = input("stdin", Code::staging_stdin);
        for (const char* const name : {"file_stage_in", "file_stage_in_shared"}) {
            for (const auto& [from, to] : given_.pairs(name))
                job_.stage_in.transfers.push_back({checked_url(name, from, Code::stage_in_failed),
                                                   url_for(name, to, Code::stage_in_failed)});
        }
        if (given_.has("remote_io_url")) {
            const std::string file = spool_path("remote_io_url");
            job_.stage_in.transfers.push_back(
                {data_url_of(given_.word("remote_io_url") + "\n"), url_of_path(file)});
            job_.environment.emplace_back("GLOBUS_REMOTE_IO_URL", file);
        }
        map_output();
        for (const std::string& path : given_.words("file_clean_up"))
            job_.clean_up.transfers.push_back({url_for("file_clean_up", path, Code::bad_clean_up)});
        return live_;
    }

private:
    void add_temporary_directory(const std::string& path) {
        job_.directories.push_back(url_of_path(path) + "/");
        job_.clean_up.transfers.push_back({job_.directories.back()});
    }

    std::string spool_path(std::string_view name) {
        const fs::path spool =
            fs::path{origin_.account.scratch} / fmt::format("{}{}", spool_prefix, origin_.job_id);
        if (!std::exchange(has_spool_, true)) add_temporary_directory(spool);
        return spool / name;
    }

    [[nodiscard]] std::string checked_url(std::string_view name, const std::string& url, Code code) const {
        if (scheme_of(url)) return url;
        given_.refuse(name, code,
                      fmt::format("needs a file, http, https or gsiftp URL, and not {}", quote(url)));
    }

    /// Returns the URL for text that is either a path or a URL.
    [[nodiscard]] std::string url_for(std::string_view name, const std::string& text, Code code) const {
        if (std::ssize(job_.stage_in.transfers) + std::ssize(job_.stage_out.transfers) +
                std::ssize(job_.clean_up.transfers) >
            3 * limits::staged_files)
            given_.refuse(
                name, code,
                fmt::format("has more files than the limit of {}", with_commas(limits::staged_files)));
        // An empty path would stand for the whole of the job's directory.
        if (text.empty()) given_.refuse(name, code, "has an empty path");
        return is_given_as_url(text) ? checked_url(name, text, code) : url_of_path(directory_ / text);
    }

    static std::string path_of(const std::string& local) {
        return is_given_as_url(local) ? path_of_file_url(local) : local;
    }

    std::string input(const char* name, Code code) {
        const std::string source = given_.word(name);
        if (is_local(source)) return path_of(source);
        std::string path = spool_path(name);
        job_.stage_in.transfers.push_back({checked_url(name, source, code), url_of_path(path)});
        if (job_.name.empty() && code == Code::staging_executable)
            job_.name = printable(percent_decode(file_name_in(source)).substr(0, 60));
        return path;
    }

    void map_output() {
        std::vector<std::string> out = given_.destinations("stdout");
        std::vector<std::string> err = given_.destinations("stderr");
        for (const auto& [from, to] : given_.pairs("file_stage_out")) {
            // A name in the cache is only a way to refer to a stream.
            std::vector<std::string>& stream = std::ranges::count(out, from) > 0 ? out : err;
            if (from.starts_with(cache_scheme) && std::ranges::count(stream, from) > 0) {
                stream.push_back(to);
            } else {
                job_.stage_out.transfers.push_back(
                    {url_for("file_stage_out", from, Code::stage_out_failed),
                     checked_url("file_stage_out", to, Code::stage_out_failed)});
            }
        }
        job_.stdout_path = map_stream(Stream::out, out);
        job_.stderr_path =
            err == out && !job_.stdout_path.empty() ? job_.stdout_path : map_stream(Stream::err, err);
    }

    /// Returns the file that the stream is written to, if any.
    std::string map_stream(Stream stream, const std::vector<std::string>& destinations) {
        const char* const name = attribute_of(stream);
        const Code code = stream == Stream::out ? Code::cannot_write_stdout : Code::cannot_write_stderr;
        bool& is_kept = stream == Stream::out ? job_.keeps_stdout : job_.keeps_stderr;
        std::vector<std::string> copies;
        for (const std::string& destination : destinations) {
            if (!origin_.client_host.empty() && host_of_terminal(destination) == origin_.client_host) {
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
        is_kept = true;  // Keep the stream, because the spool is removed even if no copy can be made.
        std::string path = spool_path(name);
        for (const std::string& copy : copies)
            job_.stage_out.transfers.push_back({url_of_path(path), url_for(name, copy, code)});
        return path;
    }

    const Attributes& given_;
    const RequestOrigin& origin_;
    GramJob& job_;
    fs::path directory_;
    bool has_spool_ = false;
    std::vector<LiveStream> live_;
};

Job read_unchecked(const Attributes& attributes, const RequestOrigin& origin) {
    GramJob requested = read_plain_attributes(attributes);
    Job job{.live = FileMapper{attributes, origin, requested}.map_files(),
            .commit_timeout = commit_timeout_of(attributes),
            .is_dry_run = attributes.word("dry_run") == "yes"};
    if (requested.executable.empty()) attributes.refuse("executable", Code::bad_executable, "is empty");
    job.description = translate(requested, {}, origin.base);
    validate(job.description);
    return job;
}

}  // namespace

Attributes evaluate(const Spec& request, const RequestOrigin& origin) {
    const std::string& contact = origin.contact.empty() ? origin.job_id : origin.contact;
    const auto [system, release] = operating_system();
    return {request,
            {{"HOME", origin.account.home},
             {"LOGNAME", origin.account.name},
             {"GLOBUS_ID", origin.subject},
             {"GLOBUS_LOCATION", origin.account.location},
             {"GLOBUS_GRAM_JOB_CONTACT", contact},
             {"GLOBUS_CACHED_STDOUT", fmt::format("{}{}stdout", cache_scheme, contact)},
             {"GLOBUS_CACHED_STDERR", fmt::format("{}{}stderr", cache_scheme, contact)},
             {"GLOBUS_GATEKEEPER_HOST", origin.gatekeeper.host},
             {"GLOBUS_GATEKEEPER_PORT", std::to_string(origin.gatekeeper.port)},
             {"GLOBUS_GATEKEEPER_SUBJECT", origin.gatekeeper_subject},
             {"GLOBUS_HOST_OSNAME", system},
             {"GLOBUS_HOST_OSVERSION", release},
             {"GLOBUS_HOST_CPUTYPE", machine_type()},
             {"GLOBUS_HOST_MANUFACTURER", "unknown"}},
            origin.account.home,
            origin.job_id};
}

Job read_job(const Attributes& attributes, const RequestOrigin& origin) {
    attributes.check_valid_for(Purpose::submit);
    if (!attributes.has("executable"))
        throw GramError{Code::executable_missing, "the job names no executable"};
    if (const std::string user = attributes.word("username"); !user.empty() && user != origin.account.name) {
        attributes.refuse("username", Code::not_authorised,
                          fmt::format("is {}, and you are {}", quote(user), quote(origin.account.name)));
    }
    try {
        return read_unchecked(attributes, origin);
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
