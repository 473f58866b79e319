#include "libhtcgrid/model/indices.hpp"

#include <algorithm>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/model/sweep.hpp"

namespace htcgrid {
namespace {

void check_range(const IndexRange& range) {
    if (range.first < 0) refuse("array index {} is negative: indices start at 0", range.first);
    if (range.step < 1) refuse("an array's step must be at least 1, not {}", range.step);
    if (range.last < range.first) {
        refuse("array range {}-{} runs backwards", range.first, range.last,
               Remedy{"write {}-{}", range.last, range.first});
    }
}

bool interleave(std::span<const IndexRange> sorted) {
    const auto reaches_into = [](const IndexRange& a, const IndexRange& b) { return a.last >= b.first; };
    return std::ranges::adjacent_find(sorted, reaches_into) != sorted.end();
}

/// Rebuilds ranges such as 1-9:2 and 2-10:2 from their members.
std::vector<IndexRange> rebuild_interleaved(std::span<const IndexRange> ranges) {
    std::vector<TaskIndex> members;
    members.reserve(size_of(ranges));
    for (const IndexRange& range : ranges) {
        for (std::int64_t i = 0; i < size_of(range); ++i) members.push_back(index_at(range, i));
    }
    std::ranges::sort(members);
    std::vector<IndexRange> rebuilt{only(members.front())};
    for (const TaskIndex index : std::span{members}.subspan(1)) {
        IndexRange& open = rebuilt.back();
        if (index == open.last)
            refuse("array index {} is named twice", index, Remedy{"make the ranges disjoint"});
        if (open.first == open.last) open.step = index - open.last;
        if (index - open.last == open.step) {
            open.last = index;
        } else {
            rebuilt.push_back(only(index));
        }
    }
    return rebuilt;
}

TaskIndex parse_index(std::string_view text, std::string_view array) {
    const auto value = to_integer<TaskIndex>(trim(text));
    if (value && *value >= 0) return *value;
    refuse("{} is not an array", quote(array),
           Remedy{"write it like 1-100 or 1-100,200-300:10%8, with numbers from 0 to {}", highest_index});
}

IndexRange parse_range(std::string_view text, std::string_view array) {
    const std::size_t colon = text.find(':');
    const std::string_view bounds = text.substr(0, colon);
    const std::size_t dash = bounds.find('-');
    IndexRange range = only(parse_index(bounds.substr(0, dash), array));
    // Without a dash "1:10" falls to the error below, rather than meaning task 1 alone.
    range.last = parse_index(dash == std::string_view::npos ? text : bounds.substr(dash + 1), array);
    if (colon != std::string_view::npos) range.step = parse_index(text.substr(colon + 1), array);
    check_range(range);
    return range;
}

}  // namespace

std::optional<IndexRange> clip(const IndexRange& range, std::int64_t from, std::int64_t to) {
    if (to < range.first) return std::nullopt;
    const std::int64_t begin = from <= range.first ? 0 : (from - range.first + range.step - 1) / range.step;
    const std::int64_t end = (std::min<std::int64_t>(to, range.last) - range.first) / range.step;
    if (begin > end) return std::nullopt;
    return IndexRange{index_at(range, begin), index_at(range, end), begin == end ? 1 : range.step};
}

std::int64_t size_of(std::span<const IndexRange> ranges) {
    std::int64_t size = 0;
    for (const IndexRange& range : ranges) size += size_of(range);
    return size;
}

bool contains(std::span<const IndexRange> ranges, TaskIndex index) {
    const auto found = std::ranges::lower_bound(ranges, index, {}, &IndexRange::last);
    return found != ranges.end() && contains(*found, index);
}

std::vector<IndexRange> indices_of(const JobDescription& job) {
    if (!job.parameters.empty()) {
        const TableSteps slowest = steps_of(job.parameters).front();
        return {{.first = 1, .last = static_cast<TaskIndex>(slowest.rows * slowest.stride)}};
    }
    if (job.array.empty()) {
        const bool has_program = !job.command.empty() || !job.shell.empty();
        const auto count = std::max<std::size_t>(
            {has_program || !job.open ? 1U : 0U, job.lines.size(), job.commands.size(), job.tasks.size()});
        if (count == 0) return {};
        return {{.first = 1, .last = static_cast<TaskIndex>(count)}};
    }
    std::vector<IndexRange> ranges = job.array;
    for (IndexRange& range : ranges) {
        check_range(range);
        range.last = index_at(range, size_of(range) - 1);
    }
    if (size_of(ranges) > limits::tasks_per_job) {
        fail(ErrorKind::too_large, "the array has {} tasks, and the limit is {} a job",
             with_commas(size_of(ranges)), with_commas(limits::tasks_per_job), Remedy{"submit it in parts"});
    }
    std::ranges::sort(ranges, {}, &IndexRange::first);
    if (interleave(ranges)) ranges = rebuild_interleaved(ranges);
    if (std::ssize(ranges) > limits::array_ranges) {
        fail(ErrorKind::too_large, "the array falls into more than the limit of {} ranges",
             with_commas(limits::array_ranges), Remedy{"use --each-line"});
    }
    return ranges;
}

ArraySpec parse_array(std::string_view array) {
    ArraySpec spec;
    const std::size_t percent = array.find('%');
    for (const std::string_view part : split(array.substr(0, percent), ',')) {
        spec.ranges.push_back(parse_range(part, array));
    }
    if (percent != std::string_view::npos) {
        spec.max_running = parse_index(array.substr(percent + 1), array);
        if (spec.max_running == 0) refuse("%0 would let no task run", Remedy{"write %1 or more"});
    }
    return spec;
}

}  // namespace htcgrid
