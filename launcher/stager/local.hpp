// Copies and deletes files on the job's own node. A clean-up may delete the source next, so nothing here
// reports success before the data has reached the disk.
#pragma once

#include <functional>

#include "libhtcgrid/base/files.hpp"

namespace htcgrid::stager {

/// Calls `write` to make the file under a temporary name, and then renames it atomically.
void place_file(const fs::path& path, bool executable, const std::function<void(const fs::path&)>& write);

void copy_file(const fs::path& from, const fs::path& to);
/// Links are copied as links. If one entry cannot be copied, the others still are.
void copy_tree(const fs::path& from, const fs::path& to);

/// Throws if the directory holds the user's home, as "${GLOBUS_USER_HOME}/" does when the rest is forgotten.
void refuse_if_contains_home(const fs::path& directory);
/// A directory's content is removed only if the path ends with /. A link is removed and not followed.
void remove_path(const fs::path& path);

}  // namespace htcgrid::stager
