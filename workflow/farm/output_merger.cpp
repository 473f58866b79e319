#include "workflow/farm/output_merger.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>

#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid::workflow {
namespace {

/// Locks the output file itself. On a file system without locks the farm runs unlocked.
Fd lock_output(const fs::path& output) {
    Fd file = open_file(output, O_WRONLY | O_CREAT, 0666);
    if (::flock(file.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        fail(ErrorKind::conflict, "another farm is writing {}", quote(output.native()));
    return file;
}

Fd open_at_length(const fs::path& path, std::int64_t length) {
    Fd file = open_file(path, O_WRONLY | O_CREAT | O_APPEND, 0666);
    if (::ftruncate(file.get(), length) != 0) fail_on_file("write", path);
    return file;
}

void sync_file(const Fd& file, const fs::path& path) {
    if (file && ::fdatasync(file.get()) != 0) fail_on_file("write", path);
}

std::int64_t length_of(const fs::path& path) {
    std::error_code error;
    const auto size = fs::file_size(path, error);
    return error ? 0 : static_cast<std::int64_t>(size);
}

/// Unlike file_stamp, this stamp stays the same when the file is moved.
std::string stamp_of_content(const fs::path& path) {
    std::error_code ignored;
    return fmt::format("{} {}", length_of(path),
                       fs::last_write_time(path, ignored).time_since_epoch().count());
}

const wire::FarmState::Failure* find_gap(const wire::FarmState& state, std::int64_t shard) {
    const auto gap =
        std::partition_point(state.gaps().begin(), state.gaps().end(),
                             [&](const wire::FarmState::Failure& one) { return one.shard() < shard; });
    return gap != state.gaps().end() && gap->shard() == shard ? &*gap : nullptr;
}

}  // namespace

OutputMerger::OutputMerger(fs::path output, const FarmVersion& version, const Input& input, bool restarts)
    : output_path_{std::move(output)} {
    if (std::error_code ignored;
        output_path_ == "-" || fs::is_other(output_path_, ignored) || fs::is_directory(output_path_, ignored))
        refuse("the output must be a plain file, so that a run can resume, and {} is none",
               quote(output_path_.native()));
    if (fs::exists(output_path_)) lock_ = lock_output(output_path_);
    if (const auto text = try_read_file(with_suffix(".farm"))) {
        wire::FarmState earlier;
        if (!earlier.ParseFromString(*text) || earlier.recipe().empty())
            refuse("{} is not a farm's record of its progress: move it away",
                   quote(with_suffix(".farm").native()));
        // A run that has no result yet can be replaced without loss.
        const bool has_no_results =
            earlier.mark().shards() == earlier.failures_size() && !earlier.has_earlier();
        if (!restarts && (!has_no_results || !version.change_since(earlier))) resume(earlier, version, input);
        // The earlier run's jobs may have run an edited source, even if the edit has since been undone.
        if (!is_resumed_ || version.has_been_touched_since(earlier)) {
            abandoned_id_ = earlier.id();
            state_.clear_id();
        }
        state_.set_oldest_job(earlier.oldest_job());
    } else if (!restarts) {
        for (const fs::path& file : {failed_path(), with_suffix(".earlier")}) {
            if (fs::exists(file))
                refuse("{} would be overwritten: move it away, or add --restart", quote(file.native()));
        }
    }
    if (!is_resumed_) state_.set_keeps_pairs(true);
    if (state_.id().empty()) state_.set_id(random_token());
    version.record_in(state_);
    if (const auto size = input.size()) state_.set_input_size(*size);
    state_.set_input_stamp(input.stamp());
}

void OutputMerger::refuse_change(std::string_view what) const {
    htcgrid::fail(ErrorKind::conflict,
                  "{} since the unfinished run for {}: undo that, or start over with --restart", what,
                  quote(output_path_.native()));
}

void OutputMerger::resume(const wire::FarmState& earlier, const FarmVersion& version, const Input& input) {
    if (const auto change = version.change_since(earlier)) refuse_change(*change);
    if (earlier.has_input_size() && input.size() && earlier.input_size() != input.size())
        refuse_change("the input has changed");
    const bool is_moved = earlier.has_earlier() && fs::exists(with_suffix(".earlier"));
    if (length_of(output_path_) < earlier.mark().output_bytes() ||
        (earlier.has_earlier() &&
         length_of(is_moved ? with_suffix(".earlier") : output_path_) < earlier.earlier().output_bytes()))
        refuse_change("the output has been cut or removed");
    if (earlier.has_ended() && earlier.output_stamp() != stamp_of_content(output_path_))
        refuse_change("the output has been edited");
    is_resumed_ = true;
    has_input_been_touched_ = earlier.input_stamp() != input.stamp();
    starts_second_run_ = earlier.has_ended();
    if (!starts_second_run_) {
        state_ = earlier;
        return;
    }
    state_.set_id(earlier.id());
    state_.set_keeps_pairs(earlier.keeps_pairs());
    *state_.mutable_earlier() = earlier.mark();
    *state_.mutable_gaps() = earlier.failures();
}

void OutputMerger::verify(const Shard& shard) {
    if (shard.number == state_.mark().shards() && shard.digest != state_.mark().digest())
        refuse_change("the input has changed");
    if (shard.number != state_.earlier().shards() || shard.digest == state_.earlier().digest()) return;
    if (output_) {
        // The results that this run has merged come from the wrong input.
        state_.clear_mark();
        state_.clear_earlier_copied();
        state_.clear_failures();
        state_.clear_failed_bytes();
        save();
    }
    refuse_change("the input has changed");
}

void OutputMerger::verify_length(std::int64_t shards) const {
    if (shards < std::max(state_.mark().shards(), state_.earlier().shards()))
        refuse_change("the input has changed");
}

bool OutputMerger::needs(const Shard& shard) const {
    return shard.number > state_.mark().shards() &&
           (shard.number > state_.earlier().shards() || find_gap(state_, shard.number) != nullptr);
}

void OutputMerger::open() {
    if (output_) return;
    if (starts_second_run_ || !state_.has_earlier()) ::unlink(with_suffix(".earlier").c_str());
    if (!lock_) lock_ = lock_output(output_path_);
    save();
    if (state_.has_earlier() && !fs::exists(with_suffix(".earlier"))) {
        fs::rename(output_path_, with_suffix(".earlier"));
        lock_ = lock_output(output_path_);
    }
    written_ = state_.mark().output_bytes();
    output_ = open_at_length(output_path_, written_);
    if (state_.failed_bytes() == 0) ::unlink(failed_path().c_str());
    if (state_.failed_bytes() > 0)
        failed_ = open_at_length(failed_path(), std::min(state_.failed_bytes(), length_of(failed_path())));
}

void OutputMerger::flush() {
    if (output_) write_all(output_.get(), unwritten_, output_path_);
    unwritten_.clear();
}

void OutputMerger::write(std::string_view bytes) {
    unwritten_ += bytes;
    written_ += std::ssize(bytes);
    if (std::ssize(unwritten_) >= mebibyte) flush();
}

void OutputMerger::copy_earlier_up_to(std::int64_t offset) {
    while (state_.earlier_copied() < offset) {
        const std::string piece = read_piece(with_suffix(".earlier"), state_.earlier_copied(),
                                             std::min(offset - state_.earlier_copied(), mebibyte));
        if (piece.empty()) refuse_change("the output has been cut");
        write(piece);
        state_.set_earlier_copied(state_.earlier_copied() + std::ssize(piece));
    }
    state_.mutable_mark()->set_output_bytes(written_);
}

void OutputMerger::begin(const Shard& shard) {
    if (const auto* const gap = find_gap(state_, shard.number)) copy_earlier_up_to(gap->output_offset());
}

void OutputMerger::fail(const Shard& shard, const std::string& cause) {
    if (!failed_) failed_ = open_at_length(failed_path(), 0);
    for (std::int64_t offset = 0; offset < shard.size; offset += limits::file_piece_bytes)
        write_all(failed_.get(), shard.piece_at(offset), failed_path());
    state_.set_failed_bytes(state_.failed_bytes() + shard.size);
    wire::FarmState::Failure& failure = *state_.add_failures();
    failure.set_shard(shard.number);
    failure.set_first_record(shard.first_record);
    failure.set_records(shard.records);
    failure.set_output_offset(written_);
    failure.set_cause(cause);
}

void OutputMerger::end(const Shard& shard) {
    if (shard.number == state_.earlier().shards()) copy_earlier_up_to(state_.earlier().output_bytes());
    wire::FarmState::Mark& mark = *state_.mutable_mark();
    mark.set_shards(shard.number);
    mark.set_records(shard.first_record + shard.records - 1);
    mark.set_digest(shard.digest);
    mark.set_output_bytes(written_);
}

void OutputMerger::save() {
    flush();
    sync_file(output_, output_path_);
    sync_file(failed_, failed_path());
    replace_file(with_suffix(".farm"), state_.SerializeAsString());
}

void OutputMerger::finish() {
    flush();
    state_.set_output_stamp(stamp_of_content(output_path_));
    state_.clear_earlier();
    state_.clear_gaps();
    state_.set_has_ended(!state_.failures().empty());
    save();
    ::unlink(with_suffix(".earlier").c_str());
    if (state_.failures().empty()) ::unlink(with_suffix(".farm").c_str());
}

}  // namespace htcgrid::workflow
