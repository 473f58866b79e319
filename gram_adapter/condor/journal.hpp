// The journal holds what a GAHP process must hand on to its successor, since a request names only a job's id.
// It is one private directory with these files:
//
//   TAG           a submission that HTCondor may not have heard the answer to: its key, and the job's ad
//   JOB-TAG       the same file, once the gateway has given it a number. HTCondor gets this name as the id
//   JOB-TAG.done  once its output is written, or it was cancelled
//
// TAG is a digest of HTCondor's name for the job, which is the same after a crash and after a release.
// HTCondor asks about an id only once it has saved it. TAG is then removed, so that the next submission is a
// new job.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <htcgrid/job.hpp>

#include "libhtcgrid/base/files.hpp"

namespace htcgrid::condor {

struct RemoteId {
    JobId job{};
    std::string tag;

    /// Returns nothing unless the text is an id that htcgrid made.
    [[nodiscard]] static std::optional<RemoteId> parse(std::string_view text);
    [[nodiscard]] std::string text() const;
};

/// Any thread, and several processes, may use a journal at the same time.
class Journal {
public:
    explicit Journal(fs::path directory) : directory_{std::move(directory)} {}

    struct Entry {
        std::string key;
        std::string ad;
        bool is_done = false;
    };

    [[nodiscard]] static std::string tag_for(std::string_view condor_name);

    /// Records a submission durably, unless the tag has a record already. Returns the key to submit with.
    [[nodiscard]] std::string begin(const std::string& tag, std::string_view ad) const;
    void note_refused(const std::string& tag) const;
    void note_submitted(const RemoteId& id) const;
    void note_id_saved(const RemoteId& id) const;
    void note_done(const RemoteId& id) const;

    [[nodiscard]] std::optional<Entry> find(const RemoteId& id) const;

    /// Returns the jobs that have been done for longer than `age`.
    [[nodiscard]] std::vector<RemoteId> expired(Duration age) const;
    void forget(const RemoteId& id) const;

private:
    [[nodiscard]] fs::path done_file(const RemoteId& id) const;

    fs::path directory_;
};

}  // namespace htcgrid::condor
