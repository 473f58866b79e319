// Moves whole files to and from the store, a piece at a time, with the user's own rights.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "libhtcgrid/api/gateway.hpp"

namespace htcgrid::api {

/// Returns the file's digest. A pipe or a terminal is read to its end.
std::string upload_file(Gateway& gateway, const fs::path& path);

/// Likewise for what `piece_at` returns for each offset: a whole piece, unless it is the last.
std::string upload_pieces(Gateway& gateway, const std::function<std::string(std::int64_t)>& piece_at,
                          const fs::path& path);

/// It appears whole or not at all, and its directory is made.
void download_file(Gateway& gateway, JobId job, const OutputFile& file, const fs::path& path);

struct FetchOptions {
    std::optional<fs::path> directory;  ///< By default the job's own; from a remote gateway, ours.
    bool undelivered = false;           ///< Only files that have not been fetched before.
};

/// Each file appears whole or not at all, and replaces none that is newer than the job. Returns how many were
/// written. If one could not be given its name, it throws once it has written all the others.
std::int64_t fetch_files(Gateway& gateway, const Target& target, const FetchOptions& options);

[[nodiscard]] bool has_unfetched_files(Gateway& gateway, const Target& target);

/// Purges it from the store, and removes the overflow files that it left on this machine.
/// Returns the number of tasks.
std::int64_t purge(Gateway& gateway, const Target& target);

}  // namespace htcgrid::api
