// A farm's files: OUTPUT, the records of failed shards in OUTPUT.failed, and how far both have come in
// OUTPUT.farm. The last is written after the others are on disk, so whatever they hold beyond it can be cut
// off and made again.
#pragma once

#include "schemas/workflow.pb.h"
#include "workflow/farm/shards.hpp"
#include "workflow/farm/version.hpp"

namespace htcgrid::workflow {

class Harvest {
public:
    /// Takes up an unfinished run, unless `restarts`. Refuses one of another version, or of an input of
    /// another size.
    Harvest(fs::path output, const FarmVersion& version, const Input& input, bool restarts);

    [[nodiscard]] const wire::FarmState& state() const { return state_; }
    /// The id of a run that has been given up for this one.
    [[nodiscard]] const std::string& abandoned_id() const { return abandoned_id_; }
    [[nodiscard]] bool is_resumed() const { return is_resumed_; }
    [[nodiscard]] bool has_input_been_touched() const { return has_input_been_touched_; }
    [[nodiscard]] fs::path failed_path() const { return beside(".failed"); }

    /// Refuses an input that differs from the one that the results so far are of.
    void verify(const Shard& shard);
    void verify_length(std::int64_t shards) const;
    /// Whether it has no result yet.
    [[nodiscard]] bool needs(const Shard& shard) const;
    /// Whether all of an earlier run's results have been carried over.
    [[nodiscard]] bool is_past_earlier_run() const {
        return state_.mark().shards() >= state_.earlier().shards();
    }

    /// Before the first change to any file.
    void open();

    // For each shard in turn: `begin`, then `write` or `fail` or neither, then `end`.
    void begin(const Shard& shard);
    void write(std::string_view bytes);
    void fail(const Shard& shard, const std::string& cause);
    void end(const Shard& shard);

    void set_oldest_job(JobId job) { state_.set_oldest_job(number(job)); }
    /// So that it may be mended.
    void forget_input_size() { state_.clear_input_size(); }
    void save();
    /// No more shards follow. Without failures only the output stays.
    void finish();

private:
    [[nodiscard]] fs::path beside(const char* suffix) const { return output_path_.native() + suffix; }
    [[noreturn]] void refuse_change(std::string_view what) const;
    void take_up(const wire::FarmState& earlier, const FarmVersion& version, const Input& input);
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
    std::int64_t written_ = 0;  ///< With those.
};

}  // namespace htcgrid::workflow
