// Large outputs on their way to the dispatcher. They take turns, a piece at a time, so that a huge file does
// not hold up a small one.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <set>

#include "libhtcgrid/base/files.hpp"
#include "schemas/attempt_key.hpp"

namespace htcgrid::node {

/// A small file travels in a report instead, and so does the description of a child job, which is stored
/// sealed.
[[nodiscard]] bool is_uploaded(const wire::Result& result, const wire::OutputFile& file);

class Uploads {
public:
    explicit Uploads(fs::path scratch) : scratch_{std::move(scratch)} {}

    /// Keeps the bytes in memory, or in the scratch directory if there are many already.
    void add(wire::Chunk chunk);
    /// Adds an output file or a whole stream, which a shepherd has left in the scratch directory.
    void add_file(const AttemptKey& attempt, int output_number, std::int64_t size);

    /// Returns the message to send, or null if one is in flight or there is nothing to send. Each output of
    /// an attempt waits until `may_begin` is true.
    [[nodiscard]] const wire::FromLauncher* next_message(
        const std::function<bool(const AttemptKey&)>& may_begin);
    void receive(const wire::UploadReply& reply);
    /// Drops what is unsent of a task that has ended. What a running task prints is dropped only if the
    /// gateway cannot store it, since the task could otherwise never end.
    void cancel(const AttemptKey& attempt, bool has_ended);
    /// Prepares to send the last message again.
    void rewind() { is_in_flight_ = false; }

    [[nodiscard]] bool is_sending(const AttemptKey& attempt) const;
    /// Forgets an attempt that has nothing left to send. If a part was not stored, the result becomes a
    /// failure.
    void finish(wire::Result& result);

    /// Whether tasks should stop printing until more has been sent.
    [[nodiscard]] bool is_congested(bool is_connected) const;

private:
    struct Range {
        int output_number = 0;
        std::int64_t offset = 0;
        std::int64_t size = 0;
        std::string data{};    ///< It is empty if the bytes are in the scratch directory.
        bool is_file = false;  ///< Whether it is of a finished file, and not a piece of a running stream.
    };
    struct Outputs {
        std::deque<Range> unsent;
        std::set<int> begun;  ///< The output numbers that have been allowed to begin.
        bool is_cancelled = false;
        bool is_in_message = false;
        std::optional<std::string> failure;
    };

    [[nodiscard]] bool should_offer_whole(const Range& range) const;
    void add_piece(const AttemptKey& attempt, Outputs& outputs, wire::Upload& upload);
    [[nodiscard]] std::string take_bytes(const AttemptKey& attempt, Range& range, std::int64_t size) const;
    void settle_whole_file(const wire::UploadReply& reply);
    void drop(Outputs& outputs, const std::string& cause);

    fs::path scratch_;
    std::map<AttemptKey, Outputs> attempts_;
    AttemptKey last_turn_;
    wire::FromLauncher message_;  ///< It is kept until it is acknowledged, so that its pieces never change.
    bool is_in_flight_ = false;
    std::int64_t stream_bytes_ = 0;  ///< What is unsent of all streams.
    bool is_scratch_full_ = false;
    bool may_share_disk_ = true;  ///< It is cleared once the gateway has not been able to take a whole file.
};

}  // namespace htcgrid::node
