#pragma once

#include <deque>
#include <variant>
#include <vector>

#include "libhtcgrid/model/attempt_key.hpp"
#include "libhtcgrid/system/process.hpp"

namespace htcgrid::node {

/// What the dispatcher has yet to acknowledge, in order. One report is under way at a time.
class Outbox {
public:
    explicit Outbox(fs::path scratch) : scratch_{std::move(scratch)} {}

    void add(wire::Chunk chunk);
    /// Its files go ahead of it.
    void add(wire::Result result, Clock::time_point ended);
    void give_back(const AttemptKey& attempt);

    [[nodiscard]] bool empty() const { return entries_.empty(); }
    /// The attempts whose results are here.
    [[nodiscard]] std::vector<AttemptKey> finished() const;

    /// Puts the oldest entries into a report, up to a full message. Says whether all went in.
    bool fill(wire::Report& report, Clock::time_point now);
    /// The report last filled is durable. Returns the attempts whose results were in it.
    std::vector<AttemptKey> acknowledge();
    /// A new connection begins, with a Hello that makes the returns needless.
    void rewind();

private:
    struct Upload {
        AttemptKey attempt;
        int part = 0;
        std::int64_t size = 0;
        std::int64_t acknowledged = 0;
        std::int64_t sent = 0;
    };
    struct Ended {
        wire::Result result;
        Clock::time_point at;
    };
    using Entry = std::variant<wire::Chunk, Upload, Ended, AttemptKey>;

    /// Says whether the whole file is now in the report.
    bool fill_from_file(Upload& upload, wire::Report& report, std::size_t& bytes);
    void note_unreadable(const Upload& upload, const std::string& cause);

    fs::path scratch_;
    std::deque<Entry> entries_;
    std::size_t under_way_ = 0;  ///< Entries that the last report completed.
};

}  // namespace htcgrid::node
