#pragma once

#include "gram_adapter/arc/call.hpp"

namespace htcgrid::arc {

/// The files that a client sees in a session. Until the job has ended they are its uploaded inputs and what
/// it has printed. From then on they are its outputs. A name is only ever looked up, so no path can lead
/// elsewhere.
class SessionFiles {
public:
    SessionFiles(const Call& call, store::GridSession session) : call_{call}, session_{std::move(session)} {}

    [[nodiscard]] const JobStatus& job() const { return job_; }

    [[nodiscard]] std::optional<gram::Download> open(const std::string& name) const;
    /// Maps the path of each file to its size.
    [[nodiscard]] std::map<std::string, std::int64_t> sizes() const;
    /// Returns false if there is no such file, and throws if it cannot be removed now.
    [[nodiscard]] bool remove(const std::string& name) const;

private:
    /// Returns the captured streams that stand for the files of the job's standard output and standard error.
    [[nodiscard]] std::vector<api::OutputFile> streams() const;
    [[nodiscard]] gram::Download download_of(const api::OutputFile& file) const;

    const Call& call_;
    store::GridSession session_;
    JobStatus job_ = call_.status_of(session_);
};

}  // namespace htcgrid::arc
