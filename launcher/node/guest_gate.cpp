#include "launcher/node/guest_gate.hpp"

#include <fcntl.h>

#include <algorithm>

#include "launcher/shepherd/layout.hpp"
#include "libhtcgrid/config/log.hpp"
#include "libhtcgrid/model/limits.hpp"

namespace htcgrid::node {
namespace {

/// The outbox notices a file that is missing or short.
void store_piece(const fs::path& file, const wire::Chunk& chunk) {
    try {
        const Fd output = open_file(file, O_WRONLY | O_CREAT | O_APPEND);
        const off_t size = ::lseek(output.get(), 0, SEEK_END);
        if (size == chunk.offset() && size < limits::file_bytes) write_all(output.get(), chunk.data(), file);
    } catch (const Error& error) {
        log::warn("{}", error.what());
    }
}

}  // namespace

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

void vet_guest_message(const wire::NodeSetup& setup, const Task& task, std::int64_t& captured,
                       wire::FromShepherd& message) {
    google::protobuf::RepeatedPtrField<wire::Chunk> chunks;
    chunks.Swap(message.mutable_chunks());
    for (wire::Chunk& chunk : chunks) {
        if (chunk.part() >= first_file_part && chunk.part() < first_file_part + limits::files_per_task) {
            store_piece(outgoing_file(setup.scratch(), task.key, chunk.part()), chunk);
            continue;
        }
        captured += std::ssize(chunk.data());
        if (chunk.data().empty() || captured > 2 * setup.rules().captured_bytes()) continue;
        wire::Chunk& vetted = *message.add_chunks();
        set_id(*vetted.mutable_attempt(), task.key);
        vetted.set_part(chunk.part());
        vetted.set_offset(chunk.offset());
        vetted.set_data(std::move(*chunk.mutable_data()));
    }
    if (!message.has_result()) return;
    wire::Result& result = *message.mutable_result();
    if (result.ByteSizeLong() > 2 * limits::file_name_bytes) {
        result.Clear();
        result.set_ending(wire::OUTPUT_FAILED);
        result.set_detail("its list of files is too long");
    }
    set_id(*result.mutable_attempt(), task.key);
}

}  // namespace htcgrid::node
