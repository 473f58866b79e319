// Sets of task indices, as ranges.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include <htcgrid/job.hpp>

namespace htcgrid {

inline constexpr TaskIndex highest_index = std::numeric_limits<TaskIndex>::max();

[[nodiscard]] constexpr IndexRange only(TaskIndex index) {
    return {.first = index, .last = index};
}

[[nodiscard]] constexpr std::int64_t size_of(const IndexRange& range) {
    return (std::int64_t{range.last} - range.first) / range.step + 1;
}

[[nodiscard]] constexpr TaskIndex index_at(const IndexRange& range, std::int64_t position) {
    return static_cast<TaskIndex>(range.first + position * range.step);
}

[[nodiscard]] constexpr bool contains(const IndexRange& range, TaskIndex index) {
    return index >= range.first && index <= range.last && (index - range.first) % range.step == 0;
}

/// The part of a range that lies between two indices, both included.
[[nodiscard]] std::optional<IndexRange> clip(const IndexRange& range, std::int64_t from, std::int64_t to);

[[nodiscard]] std::int64_t size_of(std::span<const IndexRange> ranges);

/// The ranges must be sorted and must not interleave, as `indices_of` returns them.
[[nodiscard]] bool contains(std::span<const IndexRange> ranges, TaskIndex index);

/// A job's indices as ascending ranges that do not interleave and that end on a member.
/// Throws if its array is malformed, too large, or names an index twice.
[[nodiscard]] std::vector<IndexRange> indices_of(const JobDescription& job);

struct ArraySpec {
    std::vector<IndexRange> ranges;
    std::optional<int> max_running;
};

/// Parses text such as "1-100,200-300:10%8".
[[nodiscard]] ArraySpec parse_array(std::string_view array);

}  // namespace htcgrid
