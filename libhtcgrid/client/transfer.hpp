// Moves whole files to and from the store, a piece at a time, with the user's own rights.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "libhtcgrid/client/gateway.hpp"

namespace htcgrid::api {

/// Uploads a file and returns its digest. A pipe or a terminal is read to its end.
std::string upload_file(Gateway& gateway, const fs::path& path);

/// Uploads the bytes that `piece_at` returns for each offset, and returns their digest. Every piece but the
/// last must be of full size.
std::string upload_pieces(Gateway& gateway, const std::function<std::string(std::int64_t)>& piece_at,
                          const fs::path& path);

/// Writes the file atomically, and creates its directory if necessary.
void download_file(Gateway& gateway, JobId job, const OutputFile& file, const fs::path& path);

struct FetchOptions {
    /// The default is the job's directory, or the current one if the gateway is remote.
    std::optional<fs::path> directory;
    bool undelivered = false;  ///< Whether to skip files that have been fetched before.
};

/// Each file appears whole or not at all, and replaces none that is newer than the job. Returns how many were
/// written. If one could not be given its name, it throws once it has written all the others.
std::int64_t fetch_files(Gateway& gateway, const Target& target, const FetchOptions& options);

[[nodiscard]] bool has_unfetched_files(Gateway& gateway, const Target& target);

/// Purges the target from the store, and removes the overflow files that it left on this machine. Returns the
/// number of tasks.
std::int64_t purge(Gateway& gateway, const Target& target);

}  // namespace htcgrid::api
