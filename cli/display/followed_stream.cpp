#include "cli/display/followed_stream.hpp"

#include <utility>

#include "libhtcgrid/base/limits.hpp"

namespace htcgrid::cli {

void FollowedStream::add(std::string_view bytes) {
    const std::string_view kept = bytes.substr(0, mebibyte - beginning_.size());
    beginning_ += kept;
    rest_.add(bytes.substr(kept.size()));
    size_ += std::ssize(bytes);
}

RerunOutput FollowedStream::compare(const api::StoredStream& stream, bool has_ended) {
    std::string printed;
    stream.read(0, std::min(stream.size(), std::ssize(beginning_)),
                [&](std::string_view piece) { printed += piece; });
    const RerunOutput rerun = compare_rerun(beginning_, printed, has_ended);
    if (rerun != RerunOutput::continues) return rerun;
    if (stream.size() < size_) return has_ended ? RerunOutput::differs : RerunOutput::undecided;
    // A digest cannot go on once it has been read, so a second one takes its place.
    Sha256 compared;
    Sha256 successor;
    stream.read(std::ssize(beginning_), size_, [&](std::string_view piece) {
        compared.add(piece);
        successor.add(piece);
    });
    return std::exchange(rest_, std::move(successor)).finish() == compared.finish() ? RerunOutput::continues
                                                                                    : RerunOutput::differs;
}

RerunOutput FollowedStream::go_on_with(int attempt, const api::StoredStream& stream, bool has_ended) {
    const bool is_known = attempt == attempt_ && stream.size() >= size_;
    const RerunOutput rerun = is_known ? RerunOutput::continues : compare(stream, has_ended);
    if (rerun == RerunOutput::differs) *this = {};
    if (rerun != RerunOutput::undecided) attempt_ = attempt;
    return rerun;
}

}  // namespace htcgrid::cli
