// Writes a farm's files: the results in OUTPUT, the records of failed shards in OUTPUT.failed, and the
// progress of both in OUTPUT.farm. The last is written after the others are on disk, so whatever they hold
// beyond its mark can be cut off and made again.
#pragma once

#include "schemas/workflow.pb.h"
#include "workflow/farm/shards.hpp"
#include "workflow/farm/version.hpp"

namespace htcgrid::workflow {

class OutputMerger {
public:
    /// Resumes an unfinished run, unless `restarts` is set. Refuses a run of another version, or one whose
    /// input had another size.
    OutputMerger(fs::path output, const FarmVersion& version, const Input& input, bool restarts);

    [[nodiscard]] const wire::FarmState& state() const { return state_; }
    /// Returns the id of the run that this one replaces, if any.
    [[nodiscard]] const std::string& abandoned_id() const { return abandoned_id_; }
    [[nodiscard]] bool is_resumed() const { return is_resumed_; }
    [[nodiscard]] bool has_input_been_touched() const { return has_input_been_touched_; }
    [[nodiscard]] fs::path failed_path() const { return with_suffix(".failed"); }

    /// Refuses an input that differs from the one that produced the results so far.
    void verify(const Shard& shard);
    void verify_length(std::int64_t shards) const;
    /// Whether the shard has no result yet.
    [[nodiscard]] bool needs(const Shard& shard) const;
    /// Whether all of an earlier run's results have been carried over.
    [[nodiscard]] bool is_past_earlier_run() const {
        return state_.mark().shards() >= state_.earlier().shards();
    }

    /// Call this before the first change to any file.
    void open();

    // For each shard in turn, call `begin`, then `write` or `fail` or neither, and then `end`.
    void begin(const Shard& shard);
    void write(std::string_view bytes);
    void fail(const Shard& shard, const std::string& cause);
    void end(const Shard& shard);

    void set_oldest_job(JobId job) { state_.set_oldest_job(number(job)); }
    /// Lets a later run accept an input of another size, so that the user can repair a damaged one.
    void forget_input_size() { state_.clear_input_size(); }
    void save();
    /// Call this after the last shard. If none has failed, only the output file is kept.
    void finish();

private:
    [[nodiscard]] fs::path with_suffix(const char* suffix) const { return output_path_.native() + suffix; }
    [[noreturn]] void refuse_change(std::string_view what) const;
    void resume(const wire::FarmState& earlier, const FarmVersion& version, const Input& input);
    void copy_earlier_up_to(std::int64_t offset);
    void flush();

    fs::path output_path_;
    wire::FarmState state_;
    std::string abandoned_id_;
    bool is_resumed_ = false;
    bool starts_second_run_ = false;
    bool has_input_been_touched_ = false;
    Fd lock_;
    Fd output_;
    Fd failed_;
    std::string unwritten_;
    std::int64_t written_ = 0;  ///< The size of the output, including `unwritten_`.
};

}  // namespace htcgrid::workflow
