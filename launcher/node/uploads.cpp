#include "launcher/node/uploads.hpp"

#include <fcntl.h>

#include <algorithm>
#include <utility>

#include "launcher/shepherd/scratch_paths.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/framing.hpp"
#include "libhtcgrid/base/limits.hpp"

namespace htcgrid::node {
namespace {

constexpr std::int64_t congested_bytes = 16 * mebibyte;
constexpr std::int64_t most_bytes_in_memory = 32 * mebibyte;

}  // namespace

bool is_uploaded(const wire::Result& result, const wire::OutputFile& file) {
    return file.size() > limits::small_item_bytes && result.next_step() != wire::SUBMIT_CHILD;
}

void Uploads::add(wire::Chunk chunk) {
    const AttemptKey attempt = key_of(chunk.attempt());
    Outputs& outputs = attempts_[attempt];
    if (outputs.failure) return;
    Range& range = outputs.unsent.emplace_back(Range{
        chunk.output_number(), chunk.offset(), std::ssize(chunk.data()), std::move(*chunk.mutable_data())});
    stream_bytes_ += range.size;
    is_scratch_full_ = false;
    if (stream_bytes_ <= most_bytes_in_memory) return;
    try {
        const fs::path path = outgoing_file(scratch_, attempt, range.output_number);
        write_at(open_file(path, O_WRONLY | O_CREAT).get(), range.offset, range.data, path);
        std::string{}.swap(range.data);
    } catch (const Error&) {
        is_scratch_full_ = true;
    }
}

void Uploads::add_file(const AttemptKey& attempt, int output_number, std::int64_t size) {
    Outputs& outputs = attempts_[attempt];
    if (!outputs.failure)
        outputs.unsent.push_back({.output_number = output_number, .size = size, .is_file = true});
}

std::string Uploads::take_bytes(const AttemptKey& attempt, Range& range, std::int64_t size) const {
    if (!range.data.empty()) {
        std::string bytes = std::exchange(range.data, range.data.substr(size));
        bytes.resize(size);
        return bytes;
    }
    const fs::path path = outgoing_file(scratch_, attempt, range.output_number);
    std::string bytes = read_piece(path, range.offset, size);
    if (std::ssize(bytes) < size) refuse("an output file shrank while it was being sent");
    // A stream may go on for long, so its file gives back the room of what has been sent.
    if (!range.is_file)
        ::fallocate(open_file(path, O_WRONLY).get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, range.offset,
                    size);
    return bytes;
}

bool Uploads::should_offer_whole(const Range& range) const {
    return may_share_disk_ && range.is_file && range.offset == 0 && range.size >= limits::file_piece_bytes;
}

void Uploads::add_piece(const AttemptKey& attempt, Outputs& outputs, wire::Upload& upload) {
    Range& range = outputs.unsent.front();
    const std::int64_t size = std::min(range.size, limits::file_piece_bytes);
    wire::Chunk chunk;
    try {
        chunk.set_data(take_bytes(attempt, range, size));
    } catch (const Error& error) {
        return drop(outputs, error.what());
    }
    set_id(*chunk.mutable_attempt(), attempt);
    chunk.set_output_number(range.output_number);
    chunk.set_offset(range.offset);
    *upload.add_chunks() = std::move(chunk);
    outputs.is_in_message = true;
    if (!range.is_file) stream_bytes_ -= size;
    range.offset += size;
    range.size -= size;
    if (range.size == 0) outputs.unsent.pop_front();
}

const wire::FromLauncher* Uploads::next_message(const std::function<bool(const AttemptKey&)>& may_begin) {
    if (is_in_flight_ || attempts_.empty()) return nullptr;
    wire::Upload& upload = *message_.mutable_upload();
    const auto is_empty = [&] { return upload.chunks().empty() && !upload.has_file(); };
    std::size_t bytes = is_empty() ? 0 : net::full_message;
    for (std::size_t idle_turns = 0; idle_turns < attempts_.size() && bytes < net::full_message;) {
        auto next = attempts_.upper_bound(last_turn_);
        auto& [attempt, outputs] = next == attempts_.end() ? *attempts_.begin() : *next;
        const AttemptKey previous_turn = std::exchange(last_turn_, attempt);
        ++idle_turns;
        if (outputs.unsent.empty()) continue;
        const Range& range = outputs.unsent.front();
        if (!outputs.begun.contains(range.output_number) && !may_begin(attempt)) continue;
        outputs.begun.insert(range.output_number);
        if (should_offer_whole(range)) {
            if (!is_empty()) {
                last_turn_ = previous_turn;
                break;
            }
            wire::WholeFile& file = *upload.mutable_file();
            set_id(*file.mutable_attempt(), attempt);
            file.set_output_number(range.output_number);
            file.set_size(range.size);
            file.set_directory(scratch_.native());
            outputs.is_in_message = true;
            break;
        }
        bytes += std::min(range.size, limits::file_piece_bytes);
        add_piece(attempt, outputs, upload);
        idle_turns = 0;
    }
    is_in_flight_ = !is_empty();
    return is_in_flight_ ? &message_ : nullptr;
}

void Uploads::drop(Outputs& outputs, const std::string& cause) {
    for (const Range& range : std::exchange(outputs.unsent, {})) {
        if (!range.is_file) stream_bytes_ -= range.size;
    }
    if (!outputs.failure) outputs.failure = cause;
}

void Uploads::cancel(const AttemptKey& attempt, bool has_ended) {
    Outputs& outputs = attempts_[attempt];
    outputs.is_cancelled = true;
    if (has_ended) drop(outputs, "it was cancelled before its output was stored");
}

void Uploads::settle_whole_file(const wire::UploadReply& reply) {
    Outputs& outputs = attempts_.at(key_of(message_.upload().file().attempt()));
    outputs.is_in_message = false;
    may_share_disk_ = !reply.needs_pieces();
    if (may_share_disk_ && reply.failure().empty() && !outputs.unsent.empty()) outputs.unsent.pop_front();
    message_.mutable_upload()->clear_file();
}

void Uploads::receive(const wire::UploadReply& reply) {
    for (const wire::AttemptId& refused : reply.refused()) {
        const auto found = attempts_.find(key_of(refused));
        if (found != attempts_.end()) drop(found->second, "its output could not be stored");
    }
    for (auto& [attempt, outputs] : attempts_) {
        if (outputs.is_cancelled && !reply.failure().empty()) drop(outputs, "its output could not be stored");
    }
    if (message_.upload().has_file()) settle_whole_file(reply);
    // After a failure the message waits for `rewind`, without the pieces that are no longer wanted.
    const auto is_settled = [&](const wire::Chunk& chunk) {
        Outputs& outputs = attempts_.at(key_of(chunk.attempt()));
        outputs.is_in_message = !reply.failure().empty() && !outputs.failure;
        return !outputs.is_in_message;
    };
    auto& chunks = *message_.mutable_upload()->mutable_chunks();
    chunks.erase(std::ranges::remove_if(chunks, is_settled).begin(), chunks.end());
    is_in_flight_ = !reply.failure().empty();
    if (chunks.empty()) message_ = {};
}

bool Uploads::is_sending(const AttemptKey& attempt) const {
    const auto found = attempts_.find(attempt);
    return found != attempts_.end() && (found->second.is_in_message || !found->second.unsent.empty());
}

void Uploads::finish(wire::Result& result) {
    const auto entry = attempts_.extract(key_of(result.attempt()));
    if (!entry) return;
    for (int stream = 1; stream < first_file_output; ++stream)
        ::unlink(outgoing_file(scratch_, entry.key(), stream).c_str());
    const std::optional<std::string>& failure = entry.mapped().failure;
    for (const wire::OutputFile& file : result.files()) {
        if (failure || is_uploaded(result, file))
            ::unlink(outgoing_file(scratch_, entry.key(), file.output_number()).c_str());
    }
    if (!failure) return;
    result.clear_files();
    if (result.ending() != wire::EXITED && result.ending() != wire::SIGNALLED) return;
    result.set_ending(entry.mapped().is_cancelled ? wire::CANCELLED : wire::OUTPUT_FAILED);
    result.set_detail(*failure);
}

/// While there is no dispatcher, tasks go on until the scratch directory is full.
bool Uploads::is_congested(bool is_connected) const {
    return stream_bytes_ > congested_bytes && (is_connected || is_scratch_full_);
}

}  // namespace htcgrid::node
