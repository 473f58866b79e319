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

Argv submit_with(Argv words, const BatchRequest& request, const std::string& queue) {
    words.insert(words.end(), {"-l", "walltime=" + clock_time(request.time), "-r", "n", "-S", "/bin/sh", "-j",
                               "oe", "-o", log_file});
    add_option(words, "-q", queue);
    add_option(words, "-A", request.project);
    return complete_command(with_begin_time(std::move(words), request), request, {"-N", request.tag});
}

/// Without -f, qsub leaves a process behind.
Argv submit_to_openpbs(const BatchRequest& request) {
    const SiteDefinition& site = request.site;
    std::string chunks = fmt::format("select={}:ncpus={}:mpiprocs={}", request.nodes, request.cores,
                                     request.ranks.value_or(1));
    if (request.cores_per_rank > 1) chunks += fmt::format(":ompthreads={}", request.cores_per_rank);
    if (site.memory) chunks += fmt::format(":mem={}mb", *site.memory / mebibyte);
    if (site.gpus > 0) chunks += fmt::format(":ngpus={}", site.gpus);
    return submit_with({"qsub", "-f", "-l", chunks, "-l", "place=scatter:excl"}, request,
                       request.queue_or_reservation());
}

Argv submit_to_torque(const BatchRequest& request) {
    std::string nodes = fmt::format("nodes={}:ppn={}", request.nodes, request.cores);
    if (request.site.gpus > 0) nodes += fmt::format(":gpus={}", request.site.gpus);
    Argv words{"qsub", "-l", nodes};
    if (!request.reservation.empty())
        add_option(words, "-l", "advres=" + request.reservation);  // This is Moab's and Maui's syntax.
    return submit_with(std::move(words), request, request.site.queue);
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
    if (comment.starts_with("Can Never Run")) job.state = BatchState::stuck;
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

constexpr auto refusals = std::to_array<std::string_view>(
    {"Maximum number of jobs", "would exceed", "Job violates queue", "Job exceeds queue", "Unknown queue",
     "Unknown resource", "Illegal attribute", "Unauthorized Request", "Invalid Account", "usage: qsub"});

}  // namespace

constexpr Driver openpbs{
    .submit = submit_to_openpbs,
    .read_handle = read_handle,
    .refusals = refusals,
    .list = [](const std::string& user) { return list_with("qstat -f -F dsv", user); },
    .read_listing = read_openpbs_listing,
    .cancel = cancel,
    .starter = R"(pbsdsh -- "$@")",
    .hosts = R"(cat "$PBS_NODEFILE")",
};

constexpr Driver torque{
    .submit = submit_to_torque,
    .read_handle = read_handle,
    .refusals = refusals,
    .list = [](const std::string& user) { return list_with("qstat -x", user); },
    .read_listing = read_torque_listing,
    .cancel = cancel,
    .starter = R"(pbsdsh -u "$@")",
    .hosts = R"(cat "$PBS_NODEFILE")",
};

}  // namespace htcgrid::controller
