// The version of a workflow's task is a digest of what it runs: its commands, its given variables and
// directory, and the content of its scripts and programs. A resumed workflow keeps a node only if it was done
// in the same version.
//
// The version at the submission is stored with the node. Its files are read when it starts, so htcgrid-node
// works the version out again, and reports it with the attempt if it differs.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <htcgrid/status.hpp>

namespace htcgrid {

/// A version starts with this if some of the node's files were not there yet.
inline constexpr char incomplete_version_mark = '~';

/// The version of a node whose files changed while it ran. It equals no other.
inline constexpr std::string_view mixed_version = "mixed";

/// Returns the version in which a finished node actually ran.
[[nodiscard]] std::string executed_version(const std::string& submitted, std::span<const Attempt> history);

/// A task with a child job runs once to submit that, and once more to take its result. For people to read,
/// this joins the two into one attempt, which lasts as long as the child job.
[[nodiscard]] TaskStatus with_joined_attempts(TaskStatus task);

/// Clears the flag of each node that has an ancestor whose flag is clear. The edges hold positions in
/// `flags`.
void clear_descendants(std::vector<bool>& flags, std::span<const Edge> edges);

}  // namespace htcgrid
