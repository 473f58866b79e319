#include "launcher/shepherd/inline_input.hpp"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <utility>

#include "launcher/shepherd/scratch_paths.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid::node {

RangeReader::RangeReader(const InlineInput& input)
    : data_{input.data},
      left_{input.range.value_or(FileRange{})},
      file_{::open(left_.path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)} {
    if (!file_) fail_to_read(error_text());
    check_stamp();
}

void RangeReader::fail_to_read(std::string_view cause) const {
    throw UnreadableRange{
        ErrorKind::invalid,
        fmt::format("its piece of the input cannot be read on this node ({}: {})", quote(left_.path), cause)};
}

void RangeReader::check_stamp() const {
    if (left_.stamp.empty() || shared_stamp(file_.get()) != left_.stamp)
        fail_to_read("it has changed, or is another file");
}

std::string RangeReader::next_piece() {
    if (!data_.empty()) return std::exchange(data_, {});
    if (left_.size == 0) {
        check_stamp();
        return "";
    }
    std::string piece(std::min(left_.size, 64 * kibibyte), '\0');
    const ssize_t size = ::pread(file_.get(), piece.data(), piece.size(), left_.offset);
    if (size <= 0) fail_to_read(size == 0 ? "it is too short" : error_text());
    left_.offset += size;
    left_.size -= size;
    piece.resize(size);
    return piece;
}

InputPipe::InputPipe(const InlineInput& input) : reader_{input} {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) refuse("no pipe could be made: {}", error_text());
    task_end_ = Fd{ends[0]};
    our_end_ = Fd{ends[1]};
    ::fcntl(our_end_.get(), F_SETFL, O_NONBLOCK);
    fill();
}

void InputPipe::fill() {
    // A task that reads as fast as we write must not keep the shepherd from its other duties.
    constexpr int most_writes = 4;
    for (int writes = 0; writes < most_writes && our_end() >= 0; ++writes) {
        try {
            if (written_ == piece_.size()) {
                piece_ = reader_.next_piece();
                written_ = 0;
            }
        } catch (const Error& error) {
            failure_ = error.what();
            return;
        }
        if (piece_.empty()) our_end_ = Fd{};
        const ssize_t size =
            our_end_ ? ::write(our_end_.get(), &piece_[written_], piece_.size() - written_) : 0;
        if (size <= 0) return;
        written_ += size;
    }
}

void write_inline_input(const InlineInput& input, const fs::path& scratch, const TemporaryFile& file) {
    if (input.range) {
        RangeReader reader{input};
        file.write("");
        const Fd copy = open_file(file.path(), O_WRONLY);
        for (std::string piece; !(piece = reader.next_piece()).empty();)
            write_all(copy.get(), piece, file.path());
    } else if (input.digest.empty()) {
        file.write(input.data);
    } else {
        // The file is copied, since the task may change it.
        fs::copy_file(cached_file(scratch, input.digest), file.path());
        fs::permissions(file.path(), fs::perms::owner_write, fs::perm_options::add);
    }
}

}  // namespace htcgrid::node
