// Reads the part of a stream that a page of output has left out, and says what is missing from it.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "libhtcgrid/client/gateway.hpp"

namespace htcgrid::api {

/// One stream of a task in a page, as far as the gateway has it.
class StoredStream {
public:
    /// The page must not have been read with LongStreams::end.
    StoredStream(Gateway& gateway, JobId job, const TaskOutput& task, Stream stream);

    [[nodiscard]] std::int64_t size() const { return size_; }
    /// Passes the bytes from `first` up to `end` to `write`. Throws if they have been purged meanwhile.
    void read(std::int64_t first, std::int64_t end, const std::function<void(std::string_view)>& write) const;

private:
    Gateway& gateway_;
    JobId job_;
    OutputFile file_;
    std::string_view in_page_;
    std::int64_t size_;
};

/// Tells the gateway that these streams have been read, so that their job may expire.
void mark_streams_delivered(Gateway& gateway, JobId job, std::vector<OutputFile> streams);

/// Passes as much of the long output as can be read to `write`. If any is missing, returns a sentence that
/// says so.
[[nodiscard]] std::optional<std::string> read_overflow(Gateway& gateway, JobId job, const TaskOutput& task,
                                                       const Overflow& overflow,
                                                       const std::function<void(std::string_view)>& write);

/// Appends each overflow to its stream, and leaves in `task.overflow` only what is missing. Returns a
/// sentence for each stream that is incomplete.
[[nodiscard]] std::vector<std::string> append_overflows(Gateway& gateway, JobId job, TaskOutput& task);

}  // namespace htcgrid::api
