// What tasks printed, and the files that they made.
#pragma once

#include <array>
#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include <htcgrid/client.hpp>

#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/db/connection.hpp"
#include "libhtcgrid/json/messages.hpp"

namespace htcgrid::store {

/// How much of each stream a page holds.
struct PageContent {
    api::LongStreams long_streams = api::LongStreams::beginning;
    std::int64_t beginning_bytes = mebibyte;
};

[[nodiscard]] OutputPage output_page(db::Connection& connection, const std::string& owner, JobId job,
                                     const OutputQuery& query, const PageContent& content = {});

struct FileQuery {
    TaskIndex from = 0;  ///< With the next member, this names the first file wanted.
    int from_output_number = 0;
    bool undelivered = false;
};

[[nodiscard]] api::FileList list_output_files(db::Connection& connection, const std::string& owner,
                                              const Target& target, const FileQuery& query);

/// Returns at most limits::file_piece_bytes from any offset. The output numbers 1 and 2 are the two streams.
[[nodiscard]] std::string output_piece(db::Connection& connection, const std::string& owner, JobId job,
                                       const api::OutputFile& file, std::int64_t offset);

/// Returns how many bytes the newest attempt of the task has printed to each stream, as two nameless files.
[[nodiscard]] std::array<api::OutputFile, 2> measure_streams(db::Connection& connection, JobId job,
                                                             TaskIndex index);

/// Returns the last bytes of what the newest attempt of each task has printed to its standard error.
[[nodiscard]] std::vector<std::string> read_ends_of_errors(db::Connection& connection, JobId job,
                                                           const std::vector<TaskStatus>& tasks,
                                                           std::int64_t bytes);

[[nodiscard]] std::optional<api::OutputFile> find_output_file(db::Connection& connection, JobId job,
                                                              TaskIndex index, const std::string& name);

/// Takes a file off the list of its task's outputs. Its bytes go when the task's output is purged.
void forget_output_file(db::Connection& connection, JobId job, const api::OutputFile& file);

/// Notes that the user has these files, so that `wait` does not write them again and the job may expire. The
/// output numbers 1 and 2 stand for the long output of the two streams.
void mark_delivered(db::Connection& connection, const std::string& owner, JobId job,
                    const std::vector<api::OutputFile>& files);

/// Lets `keep_jobs` count from now, even for a job that expiry has spared. It locks the job, or its workflow.
void restart_expiry(db::Connection& connection, JobId job);

/// Release 0.1.0 left long output in files. This records that the long output in this directory is there, and
/// not where it was written. The two differ once a home has been moved, copied or restored to another path.
void relocate_overflows(db::Connection& connection, const std::filesystem::path& directory);

[[nodiscard]] Overflow read_overflow(db::Row& row);

}  // namespace htcgrid::store
