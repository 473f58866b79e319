#pragma once

#include <deque>
#include <variant>
#include <vector>

#include "libhtcgrid/base/process.hpp"
#include "schemas/attempt_key.hpp"

namespace htcgrid::node {

/// Holds, in order, what the dispatcher has not yet acknowledged. One report is in flight at a time.
class Outbox {
public:
    explicit Outbox(fs::path scratch) : scratch_{std::move(scratch)} {}

    void add(wire::Chunk chunk);
    /// Adds a result. Its output files are sent before it.
    void add(wire::Result result, Clock::time_point ended);
    void give_back(const AttemptKey& attempt);

    [[nodiscard]] bool empty() const { return entries_.empty(); }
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

private:
    struct Upload {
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
    };
    using Entry = std::variant<wire::Chunk, Upload, Ended, AttemptKey>;

    /// Returns whether the whole file is now in the report.
    bool fill_from_file(Upload& upload, wire::Report& report, std::size_t& bytes);
    void note_unreadable(const Upload& upload, const std::string& cause);

    fs::path scratch_;
    std::deque<Entry> entries_;
    std::size_t in_flight_ = 0;  ///< How many entries the last report held completely.
};

}  // namespace htcgrid::node
