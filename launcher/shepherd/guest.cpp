#include "launcher/shepherd/guest.hpp"

#include <fcntl.h>

#include "launcher/shepherd/scratch_paths.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"

namespace htcgrid::node {

GuestFiles::~GuestFiles() {
    for (const fs::path& file : held_) ::unlink(file.c_str());
}

void GuestFiles::fetch(std::span<const std::string> digests) {
    for (const std::string& digest : digests) {
        const fs::path& path = held_.emplace_back(cached_file(scratch_, digest));
        const Fd file = open_file(path, O_WRONLY | O_CREAT | O_TRUNC);
        wire::FromShepherd message;
        wire::PieceRequest& request = *message.mutable_piece_request();
        request.set_digest(digest);
        for (bool is_whole = false; !is_whole;
             request.set_offset(request.offset() + limits::file_piece_bytes)) {
            launcher_.send(message);
            const wire::FilePiece piece = launcher_.await_piece();
            if (piece.denied()) refuse("the launcher would not hand over an input file");
            write_all(file.get(), piece.data(), path);
            is_whole = std::ssize(piece.data()) < limits::file_piece_bytes;
        }
    }
}

void GuestFiles::send(const wire::Result& result) {
    for (const wire::OutputFile& file : result.files())
        held_.push_back(outgoing_file(scratch_, key_of(result.attempt()), file.output_number()));
    for (const wire::OutputFile& file : result.files()) {
        const fs::path path = outgoing_file(scratch_, key_of(result.attempt()), file.output_number());
        wire::FromShepherd message;
        wire::Chunk& chunk = *message.add_chunks();
        chunk.set_output_number(file.output_number());
        for (; chunk.offset() < file.size(); chunk.set_offset(chunk.offset() + limits::file_piece_bytes)) {
            try {
                chunk.set_data(read_piece(path, chunk.offset(), limits::file_piece_bytes));
            } catch (const Error&) {
                break;  // The launcher finds the file short, and says so.
            }
            launcher_.send(message);
        }
    }
}

}  // namespace htcgrid::node
