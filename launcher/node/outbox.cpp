#include "launcher/node/outbox.hpp"

#include <algorithm>
#include <utility>

#include "launcher/shepherd/scratch_paths.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/framing.hpp"

namespace htcgrid::node {

void Outbox::add(wire::Chunk chunk) {
    if (chunk.offset() + std::ssize(chunk.data()) > limits::small_item_bytes)
        return uploads_.add(std::move(chunk));
    entries_.emplace_back(std::move(chunk));
}

void Outbox::add(wire::Result result, Clock::time_point ended) {
    const AttemptKey attempt = key_of(result.attempt());
    if (result.stdout_file_size() > 0) uploads_.add_file(attempt, 1, result.stdout_file_size());
    for (const wire::OutputFile& file : result.files()) {
        if (is_uploaded(result, file)) uploads_.add_file(attempt, file.output_number(), file.size());
    }
    if (uploads_.is_sending(attempt)) return uploading_.push_back({std::move(result), ended});
    add_after_uploads({std::move(result), ended});
}

void Outbox::add_after_uploads(Ended ended) {
    wire::Result& result = ended.result;
    uploads_.finish(result);
    for (const wire::OutputFile& file : result.files()) {
        if (is_uploaded(result, file)) continue;
        entries_.emplace_back(SmallFile{key_of(result.attempt()), file.output_number(), file.size(),
                                        result.next_step() == wire::SUBMIT_CHILD});
    }
    entries_.emplace_back(std::move(ended));
}

/// A stream's beginning may be waiting for a report, and a reader must never see a later part without it.
const wire::FromLauncher* Outbox::next_upload() {
    return uploads_.next_message([&](const AttemptKey& attempt) {
        return std::ranges::none_of(entries_, [&](const Entry& entry) {
            const auto* const chunk = std::get_if<wire::Chunk>(&entry);
            return chunk != nullptr && key_of(chunk->attempt()) == attempt;
        });
    });
}

void Outbox::cancel_uploads_if(const std::function<bool(const AttemptKey&)>& is_cancelled) {
    for (const Ended& ended : uploading_) {
        if (const AttemptKey attempt = key_of(ended.result.attempt()); is_cancelled(attempt))
            uploads_.cancel(attempt, true);
    }
}

bool Outbox::release_uploaded() {
    const std::size_t before = uploading_.size();
    for (Ended& ended : std::exchange(uploading_, {})) {
        uploads_.is_sending(key_of(ended.result.attempt())) ? uploading_.push_back(std::move(ended))
                                                            : add_after_uploads(std::move(ended));
    }
    return uploading_.size() < before;
}

void Outbox::give_back(const AttemptKey& attempt) {
    entries_.emplace_back(attempt);
}

std::vector<AttemptKey> Outbox::finished() const {
    std::vector<AttemptKey> attempts;
    attempts.reserve(uploading_.size());
    for (const Ended& ended : uploading_) attempts.push_back(key_of(ended.result.attempt()));
    for (const Entry& entry : entries_) {
        if (const auto* ended = std::get_if<Ended>(&entry))
            attempts.push_back(key_of(ended->result.attempt()));
    }
    return attempts;
}

/// A brief task ends before its start is reported. Its result may wait long for its uploads, and the task
/// would count as ready meanwhile.
void Outbox::report_starts_of_uploading(wire::Report& report, Clock::time_point now) {
    for (Ended& ended : uploading_) {
        if (std::exchange(ended.is_start_reported, true)) continue;
        wire::Start& start = *report.add_starts();
        *start.mutable_attempt() = ended.result.attempt();
        start.set_age_us(std::chrono::floor<Duration>(now - ended.at).count() + ended.result.run_us());
    }
}

bool Outbox::fill(wire::Report& report, Clock::time_point now) {
    report_starts_of_uploading(report, now);
    std::size_t bytes = 0;
    for (in_flight_ = 0; in_flight_ < entries_.size() && bytes < net::full_message; ++in_flight_) {
        Entry& entry = entries_[in_flight_];
        if (const auto* chunk = std::get_if<wire::Chunk>(&entry)) {
            *report.add_chunks() = *chunk;
            bytes += chunk->ByteSizeLong();
        } else if (const auto* ended = std::get_if<Ended>(&entry)) {
            wire::Result& result = *report.add_results() = ended->result;
            result.set_age_us(std::chrono::floor<Duration>(now - ended->at).count());
            bytes += result.ByteSizeLong();
        } else if (const auto* attempt = std::get_if<AttemptKey>(&entry)) {
            set_id(*report.add_returned(), *attempt);
        } else if (!fill_from_file(std::get<SmallFile>(entry), report, bytes)) {
            return false;
        }
    }
    return in_flight_ == entries_.size();
}

bool Outbox::fill_from_file(SmallFile& small_file, wire::Report& report, std::size_t& bytes) {
    for (small_file.sent = small_file.acknowledged; small_file.sent < small_file.size;) {
        if (bytes >= net::full_message) return false;
        const std::int64_t wanted = std::min(limits::file_piece_bytes, small_file.size - small_file.sent);
        std::string piece;
        try {
            piece = read_piece(outgoing_file(scratch_, small_file.attempt, small_file.output_number),
                               small_file.sent, wanted);
            if (std::ssize(piece) < wanted) refuse("an output file shrank while it was being sent");
        } catch (const Error& error) {
            note_unreadable(small_file, error.what());
            return true;
        }
        wire::Chunk& chunk = *report.add_chunks();
        set_id(*chunk.mutable_attempt(), small_file.attempt);
        chunk.set_output_number(small_file.output_number);
        chunk.set_offset(small_file.sent);
        chunk.set_is_child_job(small_file.is_child_job);
        chunk.set_data(std::move(piece));
        small_file.sent += wanted;
        bytes += wanted;
    }
    return true;
}

void Outbox::note_unreadable(const SmallFile& small_file, const std::string& cause) {
    for (Entry& entry : entries_) {
        auto* const ended = std::get_if<Ended>(&entry);
        if (ended == nullptr || key_of(ended->result.attempt()) != small_file.attempt) continue;
        ended->result.set_ending(wire::OUTPUT_FAILED);
        ended->result.set_detail(cause);
        auto& files = *ended->result.mutable_files();
        const auto file =
            std::ranges::find(files, small_file.output_number, &wire::OutputFile::output_number);
        if (file != files.end()) files.erase(file);
    }
}

std::vector<AttemptKey> Outbox::acknowledge() {
    std::vector<AttemptKey> recorded;
    for (; in_flight_ > 0; --in_flight_) {
        if (const auto* ended = std::get_if<Ended>(&entries_.front()))
            recorded.push_back(key_of(ended->result.attempt()));
        if (const auto* small_file = std::get_if<SmallFile>(&entries_.front())) {
            ::unlink(outgoing_file(scratch_, small_file->attempt, small_file->output_number).c_str());
        }
        entries_.pop_front();
    }
    if (auto* const small_file = entries_.empty() ? nullptr : std::get_if<SmallFile>(&entries_.front())) {
        small_file->acknowledged = small_file->sent;
    }
    return recorded;
}

void Outbox::rewind() {
    uploads_.rewind();
    for (Ended& ended : uploading_) ended.is_start_reported = false;
    in_flight_ = 0;
    std::erase_if(entries_, [](const Entry& entry) { return std::holds_alternative<AttemptKey>(entry); });
    for (Entry& entry : entries_) {
        if (auto* const small_file = std::get_if<SmallFile>(&entry))
            small_file->sent = small_file->acknowledged;
    }
}

}  // namespace htcgrid::node
