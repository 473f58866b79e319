// The drivers for OpenPBS (with PBS Pro) and for Torque.
#include <algorithm>
#include <pugixml.hpp>

#include <fmt/core.h>

#include "controller/drivers/driver.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid::controller {
namespace {

SubmitCommand qsub_with(std::vector<SubmitOption> options, const BatchRequest& request) {
    options.insert(options.end(), {{"time", {"-l", "walltime=" + clock_time(request.time)}, "walltime="},
                                   {"rerun", {"-r", "n"}},
                                   {"shell", {"-S", "/bin/sh"}},
                                   {"output", {"-j", "oe", "-o", log_file}},
                                   {"project", with_value("-A", request.project)},
                                   {"name", {"-N", request.tag}}});
    return with_begin_time({{"qsub"}, std::move(options)}, request);
}

/// Returns a part of a request for nodes, such as ":ncpus=4", unless the site omits it.
std::string part_of_chunk(const BatchRequest& request, std::string_view name, const std::string& part) {
    return part.empty() || request.site.omits(name) ? "" : ":" + part;
}

SubmitCommand submit_to_openpbs(const BatchRequest& request) {
    const SiteDefinition& site = request.site;
    std::string chunks = fmt::format("select={}", request.nodes);
    chunks += part_of_chunk(request, "cores", fmt::format("ncpus={}", request.cores));
    chunks += part_of_chunk(request, "tasks", fmt::format("mpiprocs={}", request.ranks.value_or(1)));
    if (request.cores_per_rank > 1)
        chunks += part_of_chunk(request, "tasks", fmt::format("ompthreads={}", request.cores_per_rank));
    if (request.memory)
        chunks += part_of_chunk(request, "memory", fmt::format("mem={}mb", *request.memory / mebibyte));
    if (site.gpus > 0) chunks += part_of_chunk(request, "gpus", fmt::format("ngpus={}", site.gpus));
    chunks += part_of_chunk(request, "constraint", request.constraint());
    // Without -f, qsub leaves a process behind.
    return qsub_with(
        {{"id", {"-f"}},
         {"nodes", {"-l", chunks}, "select="},
         {"exclusive", {"-l", request.is_whole_node ? "place=scatter:excl" : "place=scatter"}, "place="},
         {request.reservation().empty() ? "queue" : "reservation",
          with_value("-q", request.queue_or_reservation())}},
        request);
}

/// A reservation and a QOS are asked for as Moab and Maui take them.
SubmitCommand submit_to_torque(const BatchRequest& request) {
    const auto resource = [](const char* name, const std::string& value) {
        return with_value("-l", value.empty() ? "" : name + value);
    };
    std::string nodes = fmt::format("nodes={}", request.nodes);
    nodes += part_of_chunk(request, "cores", fmt::format("ppn={}", request.cores));
    if (request.site.gpus > 0)
        nodes += part_of_chunk(request, "gpus", fmt::format("gpus={}", request.site.gpus));
    nodes += part_of_chunk(request, "constraint", request.constraint());
    return qsub_with({{"nodes", {"-l", nodes}, "nodes="},
                      {"exclusive", word_if(request.site.takes_whole_nodes, "-n")},
                      {"qos", resource("qos=", request.qos())},
                      {"reservation", resource("advres=", request.reservation())},
                      {"queue", with_value("-q", request.site.queue)}},
                     request);
}

/// The id is the whole line, such as "53.server.example.org".
std::optional<std::string> read_handle(std::string_view line) {
    const bool is_id = is_number(split(line, '.').front()) && line.find(' ') == std::string_view::npos;
    return is_id ? std::optional{std::string{line}} : std::nullopt;
}

/// A job that ends between the two commands makes qstat exit with 153 or 35, after it has printed the rest.
Argv list_with(const char* qstat, const std::string& user) {
    return {"sh", "-c",
            fmt::format(R"(ids=$(qselect -u "$1") || exit; [ -n "$ids" ] || exit 0; set -f
{} $ids; status=$?; case $status in 35 | 153) ;; *) exit $status ;; esac)",
                        qstat),
            "qstat", user};
}

BatchJob job_of(std::string_view id, std::string_view name, std::string_view state,
                std::string_view comment) {
    BatchJob job{std::string{id}, std::string{name}, BatchState::running, std::string{comment}};
    if (is_one_of(state, {"Q", "H", "W", "T", "M"})) job.state = BatchState::waiting;
    if (is_one_of(state, {"F", "C"})) job.state = BatchState::over;
    if (comment.starts_with("Can Never Run") || comment.starts_with("job held, too many failed attempts"))
        job.state = BatchState::stuck;
    return job;
}

std::vector<BatchJob> read_openpbs_listing(std::string_view text) {
    std::vector<BatchJob> jobs;
    const std::string plain = replace_all(text, "\\|", "/");
    for (const std::string_view line : split(plain, '\n')) {
        const auto fields = split(trim(line), '|');
        const auto value = [&](std::string_view key) {
            const auto field = std::ranges::find_if(fields, [&](auto one) { return one.starts_with(key); });
            return field == fields.end() ? "" : field->substr(key.size());
        };
        if (line.starts_with("Job Id: "))
            jobs.push_back(
                job_of(value("Job Id: "), value("Job_Name="), value("job_state="), value("comment=")));
    }
    return jobs;
}

std::vector<BatchJob> read_torque_listing(std::string_view text) {
    if (trim(text).empty()) return {};
    pugi::xml_document document;
    if (!document.load_buffer(text.data(), text.size())) refuse("qstat -x printed {}", quote(trim(text)));
    std::vector<BatchJob> jobs;
    for (const pugi::xpath_node& found : document.select_nodes("/Data/Job")) {
        const pugi::xml_node node = found.node();
        jobs.push_back(job_of(node.child_value("Job_Id"), node.child_value("Job_Name"),
                              node.child_value("job_state"), node.child_value("comment")));
    }
    return jobs;
}

Argv cancel(const std::string& handle) {
    return {"qdel", handle};
}

/// A site's hook may refuse a job in any words, and qsub puts its own name before them.
constexpr auto refusals = std::to_array<std::string_view>({"qsub: ", "usage: qsub"});
constexpr auto doubts = std::to_array<std::string_view>(
    {"End of File", "ommunication failure", "imed out", "Time out", "Premature end", "rotocol",
     "Connection reset", "Broken pipe", "System error", "Invalid credential", "too busy"});
/// PBS cannot check a job without making it, so it is made on hold, and deleted.
constexpr auto check_only = std::to_array<std::string_view>({"-h"});

/// The job's id names its server. qstat exits with 153 for a job that it does not know, and 35 for one that
/// is over.
constexpr const char* has_ended = R"(qstat "$1"; status=$?; [ $status = 153 ] || [ $status = 35 ])";

}  // namespace

constexpr Driver openpbs{
    .submit = submit_to_openpbs,
    .read_handle = read_handle,
    .refusals = refusals,
    .doubts = doubts,
    .check_only = check_only,
    .list = [](const std::string& user) { return list_with("qstat -f -F dsv", user); },
    .read_listing = read_openpbs_listing,
    .cancel = cancel,
    .starter = R"(pbsdsh -- "$@")",
    // The node file has a line for each rank, which pbsdsh counts from 0, and each rank has $NCPUS cores.
    .starter_in_users_job =
        R"([ "$HTCGRID_NODES" != 1 ] || exec "$@" --slots $(($(wc -l <"$PBS_NODEFILE") * ${NCPUS:-1}))
awk '!ranks[$1]++ { first[$1] = NR - 1 } END { for (host in ranks) print first[host], ranks[host] }' "$PBS_NODEFILE" | {
    while read -r first ranks; do pbsdsh -n "$first" -- "$@" --slots $((ranks * ${NCPUS:-1})) </dev/null & done
    wait
})",
    .has_ended = has_ended,
    .timing = R"sh(ends=$(timeout 10 qstat -f "$PBS_JOBID" | awk -v now="$(date +%s)" '
    { split($3, part, ":"); seconds = 3600 * part[1] + 60 * part[2] + part[3] }
    $1 == "Resource_List.walltime" { limit = seconds }
    $1 == "stime" { command = "date +%s -d \"" substr($0, index($0, "=") + 2) "\""; command | getline now }
    END { if (limit) printf "%d\n", now + limit }'))sh",
    .hosts = R"(cat "$PBS_NODEFILE")",
};

constexpr Driver torque{
    .submit = submit_to_torque,
    .read_handle = read_handle,
    .refusals = refusals,
    .doubts = doubts,
    .check_only = check_only,
    .list = [](const std::string& user) { return list_with("qstat -x", user); },
    .read_listing = read_torque_listing,
    .cancel = cancel,
    .starter = R"(pbsdsh -u "$@")",
    .has_ended = has_ended,
    .timing = R"sh(left=$(timeout 10 qstat -f "$PBS_JOBID" | awk '$1 == "Walltime.Remaining" { print $3 }')
ends=${left:+$(($(date +%s) + left))})sh",
    .hosts = R"(cat "$PBS_NODEFILE")",
};

}  // namespace htcgrid::controller
