// Files on the job's own node. A clean-up may delete the source next, so nothing here reports success for
// what has not reached the disk.
#pragma once

#include <functional>

#include "libhtcgrid/system/files.hpp"

namespace htcgrid::stager {

/// Has `write` make the file under another name, and then puts it in place whole.
void place_file(const fs::path& path, bool executable, const std::function<void(const fs::path&)>& write);

void copy_file(const fs::path& from, const fs::path& to);
/// Links stay links. One entry that cannot be copied stops no other.
void copy_tree(const fs::path& from, const fs::path& to);

/// "${GLOBUS_USER_HOME}/" with the rest forgotten must not cost somebody their home.
void check_spares_home(const fs::path& directory);
/// With all that is in it only if the path ends with /. Of a link, only the link goes.
void remove_path(const fs::path& path);

}  // namespace htcgrid::stager
