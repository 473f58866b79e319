#include <algorithm>
#include <pugixml.hpp>

#include <fmt/core.h>

#include "controller/drivers/driver.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid::controller {
namespace {

SubmitCommand submit(const BatchRequest& request) {
    const SiteDefinition& site = request.site;
    SubmitCommand command{.program = {"qsub"}};
    command.options = {
        {"id", {"-terse"}},
        {"check", {"-w", "e"}},
        // -C '' keeps qsub from looking for options in the script, where it would read any line.
        {"shell", {"-C", "", "-S", "/bin/sh", "-cwd"}},
        {"rerun", {"-r", "n"}},
        {"survive", {"-notify"}},
        {"output", {"-j", "y", "-o", log_file}},
        {"time", {"-l", "h_rt=" + clock_time(request.time)}},
        {"nodes",
         {"-pe", site.parallel_environment, std::to_string(std::int64_t{request.nodes} * request.cores)}},
        {"queue", with_value("-q", site.queue)},
        {"project", with_value("-A", request.project)},
        {"constraint", with_value("-l", request.constraint())},
        {"reservation", with_value("-ar", request.reservation())},
        {"name", {"-N", request.tag}}};
    return with_begin_time(std::move(command), request);
}

std::optional<std::string> read_handle(std::string_view line) {
    if (constexpr std::string_view prefix = "Your job "; line.starts_with(prefix))
        line = split(line.substr(prefix.size()), ' ').front();
    return is_number(line) ? std::optional{std::string{line}} : std::nullopt;
}

pugi::xml_document parse(std::string_view text) {
    pugi::xml_document document;
    if (!document.load_buffer(text.data(), text.size()) || document.child("job_info").empty())
        refuse("qstat -xml printed {}", quote(trim(text)));
    return document;
}

std::vector<BatchJob> read_listing(std::string_view text) {
    const pugi::xml_document document = parse(text);
    std::vector<BatchJob> jobs;
    for (const pugi::xpath_node& found : document.select_nodes("//job_list")) {
        const pugi::xml_node node = found.node();
        const std::string letters = node.child_value("state");
        const auto has = [&](char letter) { return letters.find(letter) != std::string::npos; };
        BatchJob& job =
            jobs.emplace_back(BatchJob{node.child_value("JB_job_number"), node.child_value("JB_name")});
        if (has('q')) job.state = BatchState::waiting;
        if (has('h')) job.reason = "it is held";
        if (has('E')) {
            job.state = BatchState::stuck;
            job.reason = letters;
        }
    }
    return jobs;
}

/// Parses a time such as "1:00:00:00", which is a day. Returns nothing for "infinity".
std::optional<Duration> read_time(std::string_view text) {
    constexpr std::array seconds_in{1, 60, 3600, 86400};
    const auto parts = split(text, ':');
    std::int64_t seconds = 0;
    for (std::size_t i = 0; i < std::min(parts.size(), seconds_in.size()); ++i)
        seconds += std::int64_t{to_integer<int>(parts[parts.size() - 1 - i]).value_or(0)} * seconds_in.at(i);
    return seconds > 0 ? std::optional<Duration>{std::chrono::seconds{seconds}} : std::nullopt;
}

QueueDescription read_description(const std::string& queue, std::string_view text) {
    const pugi::xml_document document = parse(text);
    const bool is_plain = !queue.empty() && queue.find_first_of("*?,@") == std::string::npos;
    QueueDescription shape;
    Argv known;
    Duration longest{};
    for (const pugi::xpath_node& found : document.select_nodes("//Queue-List")) {
        const pugi::xml_node node = found.node();
        const std::string& name = known.emplace_back(split(node.child_value("name"), '@').front());
        const int slots = to_integer<int>(node.child_value("slots_total")).value_or(0);
        if ((is_plain && name != queue) || slots == 0) continue;
        shape.cores = std::min(shape.cores.value_or(slots), slots);
        shape.largest.cores = std::max(shape.largest.cores, slots);
        shape.nodes = shape.nodes.value_or(0) + 1;
        const pugi::xml_node limit = node.find_child_by_attribute("resource", "name", "h_rt");
        longest = std::max(longest, read_time(limit.child_value()).value_or(Duration::max()));
    }
    if (!shape.cores) refuse_queue(queue, known);
    if (longest != Duration::max()) shape.time_limit = longest;
    return shape;
}

constexpr auto refusals = std::to_array<std::string_view>(
    {"job rejected", "Job was rejected", "no suitable queues", "nknown resource", "invalid option",
     "Unknown option", "Connection refused", "ERROR!", "not allowed", "parallel environment", "denied"});
constexpr auto doubts = std::to_array<std::string_view>({"failed receiving gdi request", "timeout"});
constexpr auto check_only = std::to_array<std::string_view>({"-w", "v"});

}  // namespace

constexpr Driver gridengine{
    .submit = submit,
    .read_handle = read_handle,
    .refusals = refusals,
    .doubts = doubts,
    .check_only = check_only,
    .list = [](const std::string& user) -> Argv { return {"qstat", "-xml", "-u", user}; },
    .read_listing = read_listing,
    .cancel = [](const std::string& handle) -> Argv { return {"qdel", handle}; },
    // The other hosts have no host file, so each is told its slots. On the first, the script may hold one of
    // the slots that qrsh would need, so the launcher is started directly there.
    .starter = R"([ -n "$PE_HOSTFILE" ] || exec "$@"
awk 'NR == 1 { first = $1 } { slots[$1] += $2 }
     END { for (host in slots) print host, slots[host], host == first }' "$PE_HOSTFILE" | {
    while read -r host slots is_first; do
        if [ "$is_first" = 1 ]; then "$@" --slots "$slots" </dev/null &
        else qrsh -inherit -nostdin -noshell "$host" "$@" --slots "$slots" &
        fi
    done
    wait
})",
    .has_ended = R"([ "$SGE_ROOT/$SGE_CELL" = "$2" ] && qstat -j "$1" 2>&1 | grep -q 'do not exist')",
    // The limit is the least that the job or its queue has. The job's spool directory is as old as the job.
    .timing =
        R"sh(limit=$({ timeout 10 qstat -j "$JOB_ID" | sed -n 's/^hard resource_list: *//p' | tr ,= '\n '
          timeout 10 qconf -sq "$QUEUE"; } 2>/dev/null |
    awk '$1 ~ /^[hs]_rt$/ && $2 ~ /^[0-9]/ {
             seconds = split($2, part, ":") == 3 ? 3600 * part[1] + 60 * part[2] + part[3] : $2 + 0
             if (!least || seconds < least) least = seconds }
         END { if (least) print least }')
began=$(stat -c %Y "$SGE_JOB_SPOOL_DIR/config") && ends=${limit:+$((began + limit))})sh",
    .hosts = R"(cat "$PE_HOSTFILE")",
    .describe = []() -> Argv { return {"qstat", "-F", "h_rt", "-xml", "-u", "nobody"}; },
    .read_description = read_description,
    .explain = [](const std::string& handle) -> Argv {
        return {"sh", "-c", R"(qstat -j "$1" | sed -n 's/^error reason[^:]*: *//p')", "sh", handle};
    },
};

}  // namespace htcgrid::controller
