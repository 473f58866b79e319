// A workflow for a remote gateway runs in a copy of its directory there. One task makes the copy before all
// nodes. The final node gives the files that are new or changed back as its outputs, whether or not the nodes
// succeeded.
#pragma once

#include <htcgrid/job.hpp>

#include "libhtcgrid/base/files.hpp"
#include "schemas/workflow.pb.h"

namespace htcgrid::workflow {

struct DirectoryListing {
    std::vector<InputFile> files;  ///< Their digests are not filled in.
    std::vector<std::string> empty_directories;
    std::int64_t bytes = 0;
};

/// Lists what travels. Names that start with a dot stay behind, since keys and histories have such names.
[[nodiscard]] DirectoryListing list_for_copy(const fs::path& directory);

struct Relocation {
    fs::path original;
    fs::path copy;

    [[nodiscard]] bool covers(const fs::path& path) const;
    /// Makes the node's paths lead into the copy.
    void apply(wire::Node& node) const;
};

/// Adds the task that makes the copy, and has the final node return the files. The listing must have its
/// digests.
void add_copy_tasks(JobDescription& job, const fs::path& copy, DirectoryListing listing,
                    const fs::path& output_prefix);

/// Puts the new and changed files of the copy into `destination`, under the names that they are to have.
void gather_changed_files(const wire::DirectoryCopy& copy, const fs::path& destination);

/// Lets a later workflow of the same account delete the copy, once a day has passed.
void mark_copy_as_finished(const wire::DirectoryCopy& copy);

}  // namespace htcgrid::workflow
