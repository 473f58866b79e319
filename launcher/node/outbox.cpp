#include "launcher/node/outbox.hpp"

#include <algorithm>

#include "launcher/shepherd/layout.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/framing.hpp"

namespace htcgrid::node {

void Outbox::add(wire::Chunk chunk) {
    entries_.emplace_back(std::move(chunk));
}

void Outbox::add(wire::Result result, Clock::time_point ended) {
    for (const wire::OutputFile& file : result.files()) {
        entries_.emplace_back(Upload{key_of(result.attempt()), file.output_number(), file.size(),
                                     result.next_step() == wire::SUBMIT_CHILD});
    }
    entries_.emplace_back(Ended{std::move(result), ended});
}

void Outbox::give_back(const AttemptKey& attempt) {
    entries_.emplace_back(attempt);
}

std::vector<AttemptKey> Outbox::finished() const {
    std::vector<AttemptKey> attempts;
    for (const Entry& entry : entries_) {
        if (const auto* ended = std::get_if<Ended>(&entry))
            attempts.push_back(key_of(ended->result.attempt()));
    }
    return attempts;
}

bool Outbox::fill(wire::Report& report, Clock::time_point now) {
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
        } else if (!fill_from_file(std::get<Upload>(entry), report, bytes)) {
            return false;
        }
    }
    return in_flight_ == entries_.size();
}

bool Outbox::fill_from_file(Upload& upload, wire::Report& report, std::size_t& bytes) {
    for (upload.sent = upload.acknowledged; upload.sent < upload.size;) {
        if (bytes >= net::full_message) return false;
        const std::int64_t wanted = std::min(limits::file_piece_bytes, upload.size - upload.sent);
        std::string piece;
        try {
            piece = read_piece(outgoing_file(scratch_, upload.attempt, upload.output_number), upload.sent,
                               wanted);
            if (std::ssize(piece) < wanted) refuse("an output file shrank while it was being sent");
        } catch (const Error& error) {
            note_unreadable(upload, error.what());
            return true;
        }
        wire::Chunk& chunk = *report.add_chunks();
        set_id(*chunk.mutable_attempt(), upload.attempt);
        chunk.set_output_number(upload.output_number);
        chunk.set_offset(upload.sent);
        chunk.set_is_child_job(upload.is_child_job);
        chunk.set_data(std::move(piece));
        upload.sent += wanted;
        bytes += wanted;
    }
    return true;
}

void Outbox::note_unreadable(const Upload& upload, const std::string& cause) {
    for (Entry& entry : entries_) {
        auto* const ended = std::get_if<Ended>(&entry);
        if (ended == nullptr || key_of(ended->result.attempt()) != upload.attempt) continue;
        ended->result.set_ending(wire::OUTPUT_FAILED);
        ended->result.set_detail(cause);
        auto& files = *ended->result.mutable_files();
        const auto file = std::ranges::find(files, upload.output_number, &wire::OutputFile::output_number);
        if (file != files.end()) files.erase(file);
    }
}

std::vector<AttemptKey> Outbox::acknowledge() {
    std::vector<AttemptKey> recorded;
    for (; in_flight_ > 0; --in_flight_) {
        if (const auto* ended = std::get_if<Ended>(&entries_.front()))
            recorded.push_back(key_of(ended->result.attempt()));
        if (const auto* upload = std::get_if<Upload>(&entries_.front())) {
            ::unlink(outgoing_file(scratch_, upload->attempt, upload->output_number).c_str());
        }
        entries_.pop_front();
    }
    if (auto* const upload = empty() ? nullptr : std::get_if<Upload>(&entries_.front())) {
        upload->acknowledged = upload->sent;
    }
    return recorded;
}

void Outbox::rewind() {
    in_flight_ = 0;
    std::erase_if(entries_, [](const Entry& entry) { return std::holds_alternative<AttemptKey>(entry); });
    for (Entry& entry : entries_) {
        if (auto* const upload = std::get_if<Upload>(&entry)) upload->sent = upload->acknowledged;
    }
}

}  // namespace htcgrid::node
