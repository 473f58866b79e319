#include "launcher/node/guest_filter.hpp"

#include <fcntl.h>

#include <algorithm>

#include "launcher/shepherd/output_sink.hpp"
#include "launcher/shepherd/scratch_paths.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/config/log.hpp"

namespace htcgrid::node {

wire::FilePiece piece_for_guest(const wire::NodeSetup& setup, const Task& task,
                                const wire::PieceRequest& request) {
    wire::FilePiece piece;
    piece.set_denied(true);
    if (std::ranges::count(task.digests(), request.digest()) == 0 || request.offset() < 0) return piece;
    try {
        piece.set_data(read_piece(cached_file(setup.scratch(), request.digest()), request.offset(),
                                  limits::file_piece_bytes));
        piece.set_denied(false);
    } catch (const Error& error) {
        log::warn("{}", error.what());
    }
    return piece;
}

void GuestFilter::store_piece(const fs::path& file, const wire::Chunk& chunk) {
    std::int64_t& size = stored_[chunk.output_number()];
    if (size != chunk.offset() || size >= limits::file_bytes) return;
    try {
        write_all(open_file(file, O_WRONLY | O_CREAT | O_APPEND).get(), chunk.data(), file);
        size += std::ssize(chunk.data());
    } catch (const Error& error) {
        log::warn("{}", error.what());  // The file is then short, which fails its task.
    }
}

wire::Result GuestFilter::check_result(const wire::Result& reported) const {
    const auto is_whole = [&, output_number = first_file_output](const wire::OutputFile& file) mutable {
        const auto stored = stored_.find(file.output_number());
        return file.output_number() == output_number++ &&
               file.size() == (stored == stored_.end() ? 0 : stored->second);
    };
    if (reported.ByteSizeLong() <= 2 * limits::file_name_bytes && reported.long_streams_size() <= 2 &&
        reported.files_size() <= limits::files_per_task && std::ranges::all_of(reported.files(), is_whole))
        return reported;
    wire::Result failure;
    failure.set_ending(wire::OUTPUT_FAILED);
    failure.set_detail("its output files did not reach the launcher whole");
    return failure;
}

wire::FromShepherd GuestFilter::check(const wire::NodeSetup& setup, const Task& task, Duration run_time,
                                      const wire::FromShepherd& message) {
    // A well-behaved shepherd sends each stream at most five times a second, and whenever one has filled a
    // chunk.
    const std::int64_t max_chunks =
        20 + run_time / std::chrono::milliseconds{100} + 2 * (captured_[0] + captured_[1]) / full_chunk_bytes;
    const std::int64_t max_bytes = setup.rules().captured_bytes() + setup.rules().overflow_bytes();
    wire::FromShepherd checked;
    for (const wire::Chunk& chunk : message.chunks()) {
        if (chunk.output_number() < 1 || chunk.output_number() >= first_file_output + limits::files_per_task)
            continue;
        if (chunk.output_number() >= first_file_output) {
            store_piece(outgoing_file(setup.scratch(), task.key, chunk.output_number()), chunk);
            continue;
        }
        std::int64_t& captured = captured_.at(chunk.output_number() - 1);
        if (++chunks_ > max_chunks || captured + std::ssize(chunk.data()) > max_bytes) continue;
        wire::Chunk& kept = *checked.add_chunks();
        set_id(*kept.mutable_attempt(), task.key);
        kept.set_output_number(chunk.output_number());
        kept.set_offset(captured);
        kept.set_data(chunk.data());
        captured += std::ssize(chunk.data());
    }
    if (!message.has_result()) return checked;
    // These only go back to a process of the same account, so it is enough to limit their size.
    for (const wire::PendingOutput& pending : message.pending_outputs()) {
        if (checked.pending_outputs_size() < 2 && std::cmp_less(pending.ByteSizeLong(), 64 * kibibyte))
            *checked.add_pending_outputs() = pending;
    }
    wire::Result& result = *checked.mutable_result() = check_result(message.result());
    set_id(*result.mutable_attempt(), task.key);
    result.set_run_us(run_time.count());
    result.clear_stdout_file_size();
    return checked;
}

}  // namespace htcgrid::node
