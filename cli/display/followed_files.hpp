// Follows the output of tasks that write it to files of their own choice, as `tail -f` would.
#pragma once

#include "cli/gateway/targets.hpp"

namespace htcgrid::cli {

struct FollowedFile {
    std::string path;         ///< It is empty if the stream is captured.
    bool can_follow = false;  ///< It is false for a file on another machine, or in a scratch directory.
};

/// Returns the file to which the job or the task writes that stream.
[[nodiscard]] FollowedFile stream_file_of(api::Gateway& gateway, const Target& target, Stream stream);

/// Prints each task's file in turn, as it grows, until the tasks have ended. Returns the exit status.
[[nodiscard]] int follow_files(api::Gateway& gateway, const Selection& selection, Stream stream);

}  // namespace htcgrid::cli
