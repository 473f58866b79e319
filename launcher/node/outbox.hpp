#pragma once

#include <deque>
#include <variant>
#include <vector>

#include "launcher/node/uploads.hpp"
#include "libhtcgrid/base/process.hpp"
#include "schemas/attempt_key.hpp"

namespace htcgrid::node {

/// Holds, in order, what the dispatcher has not yet acknowledged. One report is in flight at a time.
/// Large outputs go through Uploads instead, and their results wait for them.
class Outbox {
public:
    explicit Outbox(fs::path scratch) : scratch_{std::move(scratch)}, uploads_{scratch_} {}

    void add(wire::Chunk chunk);
    /// Adds a result. Its output files are sent before it.
    void add(wire::Result result, Clock::time_point ended);
    void give_back(const AttemptKey& attempt);

    [[nodiscard]] bool empty() const { return entries_.empty() && uploading_.empty(); }
    [[nodiscard]] bool has_uploading_results() const { return !uploading_.empty(); }
    /// Returns the attempts whose results are in the outbox.
    [[nodiscard]] std::vector<AttemptKey> finished() const;

    /// Puts the oldest entries into a report, up to a full message. Returns whether all of them fit.
    bool fill(wire::Report& report, Clock::time_point now);
    /// Drops the entries of the last report, which is now durable. Returns the attempts whose results it
    /// held.
    std::vector<AttemptKey> acknowledge();
    /// Prepares to send everything again on a new connection. Returned tasks are dropped, since the Hello
    /// already shows that the launcher does not have them.
    void rewind();

    [[nodiscard]] const wire::FromLauncher* next_upload();
    /// Moves the results whose uploads have ended into the next report. Returns whether there were any.
    bool release_uploaded();
    void cancel_uploads_if(const std::function<bool(const AttemptKey&)>& is_cancelled);
    [[nodiscard]] Uploads& uploads() { return uploads_; }

private:
    struct SmallFile {
        AttemptKey attempt;
        int output_number = 0;
        std::int64_t size = 0;
        bool is_child_job = false;
        std::int64_t acknowledged = 0;
        std::int64_t sent = 0;
    };
    struct Ended {
        wire::Result result;
        Clock::time_point at;
        bool is_start_reported = false;
    };
    using Entry = std::variant<wire::Chunk, SmallFile, Ended, AttemptKey>;

    void add_after_uploads(Ended ended);
    void report_starts_of_uploading(wire::Report& report, Clock::time_point now);
    /// Returns whether the whole file is now in the report.
    bool fill_from_file(SmallFile& small_file, wire::Report& report, std::size_t& bytes);
    void note_unreadable(const SmallFile& small_file, const std::string& cause);

    fs::path scratch_;
    Uploads uploads_;
    std::vector<Ended> uploading_;
    std::deque<Entry> entries_;
    std::size_t in_flight_ = 0;  ///< How many entries the last report held completely.
};

}  // namespace htcgrid::node
