#include "cli/display/dashboard.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include <fmt/core.h>

#include "cli/display/site_tables.hpp"
#include "libhtcgrid/base/names.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"

namespace htcgrid::cli {
namespace {

constexpr std::size_t longest_history = 500;

void add_to_history(std::deque<double>& history, double value) {
    history.push_back(value);
    if (history.size() > longest_history) history.pop_front();
}

std::int64_t finished_between(const Overview& before, const Overview& after) {
    std::map<PartitionId, std::int64_t> earlier;
    for (const PartitionInfo& partition : before.partitions) earlier[partition.id] = partition.finished_tasks;
    std::int64_t finished = 0;
    for (const PartitionInfo& partition : after.partitions)
        finished += partition.finished_tasks - earlier[partition.id];
    return finished;
}

/// Draws the newest values that fit, oldest first. Only zero gets the lowest mark.
std::string sparkline(const std::deque<double>& history, double min_scale, int width,
                      bool has_block_characters) {
    constexpr std::array blocks{"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    constexpr std::array marks{"_", ".", ":", "-", "=", "+", "*", "#"};
    const auto first = history.end() - std::clamp<std::ptrdiff_t>(width, 0, std::ssize(history));
    if (history.end() - first < 2) return "";
    const double top = std::max(min_scale, *std::max_element(first, history.end()));
    std::string line;
    for (auto value = first; value != history.end(); ++value) {
        const auto level = *value > 0 ? static_cast<std::size_t>(std::ceil(*value / top * 7)) : 0;
        line += (has_block_characters ? blocks : marks).at(level);
    }
    return line;
}

std::string format_backlog(const Load& load) {
    const auto queue = std::ranges::find(load.queues, default_queue, &QueueLoad::name);
    if (queue == load.queues.end()) return "";
    return fmt::format("{} running, {} queued", with_commas(queue->running), with_commas(queue->waiting));
}

std::vector<TableRow> only_columns(const std::vector<TableRow>& rows,
                                   std::initializer_list<std::string_view> headings) {
    std::vector<TableRow> narrow(rows.size());
    for (std::size_t column = 0; column < rows.front().size(); ++column) {
        if (std::ranges::count(headings, rows.front()[column]) == 0) continue;
        for (std::size_t row = 0; row < rows.size(); ++row) narrow[row].push_back(rows[row][column]);
    }
    return narrow;
}

/// Appends a blank line and the table, in at most `room` lines together. The line `more` replaces the rows
/// that do not fit.
void add_table(std::vector<std::string>& lines, std::vector<TableRow> rows, std::ptrdiff_t room,
               std::string_view more) {
    if (rows.size() == 1 || room < 3) return;
    const bool is_cut = std::ssize(rows) >= room;
    if (is_cut) rows.resize(room - 2);
    const std::string table = "\n" + format_table(rows);
    for (const std::string_view line : split(table, '\n')) lines.emplace_back(line);
    is_cut ? static_cast<void>(lines.back() = more) : lines.pop_back();
}

}  // namespace

void Dashboard::add_snapshot(Overview view, std::vector<JobStatus> jobs) {
    if (!utilisations_.empty() && view.load.at > view_.load.at) {
        add_to_history(throughputs_, static_cast<double>(finished_between(view_, view)) /
                                         in_seconds(view.load.at - view_.load.at));
    }
    add_to_history(utilisations_, view.utilisation);
    view_ = std::move(view);
    jobs_ = std::move(jobs);
    error_.clear();
    measure_jobs();
}

void Dashboard::measure_jobs() {
    std::map<JobId, JobRate> job_rates;
    for (const JobStatus& job : jobs_) {
        if (!job.started || has_ended(job.state)) continue;
        const auto known = job_rates_.find(job.id);
        RateMeter meter = known == job_rates_.end() ? RateMeter{} : known->second.meter;
        const double rate =
            meter.add_sample(job.counts, view_.load.at.time_since_epoch(), usual_rate_of({&job, 1}))
                .value_or(0);
        job_rates.emplace(job.id, JobRate{std::move(meter), rate});
    }
    job_rates_ = std::move(job_rates);
}

std::vector<std::string> Dashboard::summary(const Canvas& canvas) const {
    constexpr int text_width = 52;
    const auto line = [&](const std::string& text, const std::deque<double>& history, double min_scale) {
        const std::string graph =
            sparkline(history, min_scale, canvas.columns - text_width - 1, canvas.has_block_characters);
        return graph.empty() ? text : fmt::format("{:{}} {}", text, text_width, graph);
    };
    const SlotCounts& slots = view_.slots;
    const bool has_rate = !throughputs_.empty() && throughputs_.back() > 0;
    std::vector<std::string> lines{
        fmt::format("htcgrid {}  {}", printable(view_.version), format_time(view_.load.at)),
        line(fmt::format("Slots  {} {} of {} busy", format_bar(slots.busy, slots.total, 16),
                         with_commas(slots.busy), with_commas(slots.total)),
             utilisations_, 1),
        line(fmt::format("Tasks  {}{}", format_backlog(view_.load),
                         has_rate ? ", " + format_rate(throughputs_.back()) : ""),
             throughputs_, 0)};
    if (!error_.empty()) lines.push_back("No answer: " + printable(error_));
    if (view_.problem) lines.push_back("Problem: " + printable(*view_.problem));
    for (const std::string& warning : view_.warnings) lines.push_back("Warning: " + printable(warning));
    return lines;
}

std::vector<TableRow> Dashboard::job_rows(const Canvas& canvas) const {
    const int spare = std::max(0, canvas.columns - 80) / 2;
    std::vector<TableRow> rows{
        {"JOB", "NAME", "STATE", "PROGRESS", "ENDED", "FAILED", "LEFT", "RUNNING", "RATE"}};
    const auto unless_zero = [](std::int64_t count) { return count == 0 ? "-" : with_commas(count); };
    for (const JobStatus& job : jobs_) {
        const TaskCounts& counts = job.counts;
        const auto known = job_rates_.find(job.id);
        const double rate = known == job_rates_.end() ? 0 : known->second.rate;
        rows.push_back({std::to_string(number(job.id)),
                        std::string{first_characters(printable(job.name), 12 + spare)},
                        std::string{name_of(job.state)},
                        format_bar(counts.ended(), counts.total(), std::min(8 + spare / 2, 24)),
                        fmt::format("{}/{}", with_commas(counts.ended()), with_commas(counts.total())),
                        unless_zero(counts.failed), rate > 0 ? format_time_left(counts, rate) : "-",
                        unless_zero(counts.running), rate > 0 ? format_rate(rate) : "-"});
    }
    return rows;
}

std::vector<std::string> Dashboard::draw(const Canvas& canvas) const {
    std::vector<std::string> lines = summary(canvas);
    const std::vector<TableRow> partitions = only_columns(
        partition_rows(view_.partitions), {"PARTITION", "SITE", "STATE", "BUSY", "TIME LEFT", "NOTE"});
    const auto room = [&] { return canvas.rows - std::ssize(lines); };
    const std::ptrdiff_t kept =
        view_.partitions.empty() ? 0 : std::min(std::ssize(partitions) + 1, room() / 2);
    if (jobs_.empty()) lines.insert(lines.end(), {"", "No jobs."});
    add_table(lines, job_rows(canvas), room() - kept, "... and more: see 'htcgrid list'");
    add_table(lines, partitions, room(), "... and more: see 'htcgrid partitions'");
    if (room() < 0) lines.resize(canvas.rows);
    for (std::string& line : lines) line.resize(first_characters(line, canvas.columns).size());
    return lines;
}

}  // namespace htcgrid::cli
