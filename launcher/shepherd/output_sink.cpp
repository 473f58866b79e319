#include "launcher/shepherd/output_sink.hpp"

#include <fcntl.h>

#include <array>
#include <utility>

#include "launcher/shepherd/layout.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid::node {
namespace {

constexpr std::string_view cut_mark = "\n[htcgrid: cut here, at the limit overflow_output]\n";

std::string_view take_front(std::string_view& bytes, std::int64_t most) {
    const std::string_view front = bytes.substr(0, std::max<std::int64_t>(most, 0));
    bytes.remove_prefix(front.size());
    return front;
}

}  // namespace

OutputSink::OutputSink(int output_number, const StreamSpec& spec, const wire::NodeSetup& setup,
                       const wire::AttemptId& attempt)
    : output_number_{output_number}, spec_{spec}, setup_{setup}, attempt_{attempt} {
    if (!spec.path.empty()) named_.emplace(spec, setup, attempt.number());
    // Writing to a pipe can block, and we must stay free to end the task.
    if (named_) task_end_ = named_->take_if_pipe();
    if (task_end_) {
        named_.reset();
        return;
    }
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) refuse("no pipe could be made: {}", error_text());
    our_end_ = Fd{ends[0]};
    task_end_ = Fd{ends[1]};
    ::fcntl(our_end_.get(), F_SETFL, O_NONBLOCK);
}

bool OutputSink::read() {
    static std::array<char, 64 * kibibyte> buffer;
    const ssize_t size = ::read(our_end_.get(), buffer.data(), buffer.size());
    if (size <= 0) return false;
    const std::string_view bytes{buffer.data(), static_cast<std::size_t>(size)};
    const bool is_captured = !named_ || spec_.is_kept;
    if (failure_) return true;
    note_failure_of([&] {
        const std::size_t kept = is_captured || spec_.captures_too ? keep_beginning(bytes) : 0;
        if (named_) named_->write(bytes);
        if (is_captured && kept < bytes.size()) overflow(bytes.substr(kept));
    });
    return true;
}

std::size_t OutputSink::keep_beginning(std::string_view bytes) {
    const std::string_view kept = take_front(bytes, setup_.rules().captured_bytes() - captured_);
    unsent_ += kept;
    captured_ += std::ssize(kept);
    return kept.size();
}

std::string OutputSink::overflow_name() const {
    return fmt::format("{}.{}", attempt_name(key_of(attempt_)),
                       name_of(output_number_ == 1 ? Stream::out : Stream::err));
}

void OutputSink::overflow(std::string_view bytes) {
    if (!overflow_) {
        const fs::path directory = spec_.is_kept ? setup_.scratch() : setup_.overflow_directory();
        make_directories(directory);
        overflow_path_ = directory / overflow_name();
        overflow_ = open_file(overflow_path_, O_WRONLY | O_CREAT | O_TRUNC);
    }
    const std::string_view spilled = take_front(bytes, setup_.rules().overflow_bytes() - overflowed_);
    write_all(overflow_.get(), spilled, overflow_path_);
    overflowed_ += std::ssize(spilled);
    if (dropped_ == 0 && !bytes.empty()) write_all(overflow_.get(), cut_mark, overflow_path_);
    dropped_ += std::ssize(bytes);
}

void OutputSink::send_to(wire::FromShepherd& message) {
    if (named_ && !failure_) note_failure_of([&] { named_->flush_if_quiet(); });
    if (unsent_.empty()) return;
    wire::Chunk& chunk = *message.add_chunks();
    *chunk.mutable_attempt() = attempt_;
    chunk.set_output_number(output_number_);
    chunk.set_offset(captured_ - std::ssize(unsent_));
    chunk.set_data(std::exchange(unsent_, {}));
}

void OutputSink::note_failure_of(const std::function<void()>& write) {
    try {
        write();
    } catch (const Error& error) {
        if (!failure_) failure_ = error.what();
    }
}

void OutputSink::report_overflow(wire::Result& result) {
    wire::Overflow& overflow = *result.add_overflows();
    overflow.set_output_number(output_number_);
    overflow.set_path(spec_.is_kept ? overflow_name() : overflow_path_.native());
    overflow.set_size(overflowed_);
    overflow.set_dropped(dropped_);
    if (!spec_.is_kept) return;
    const int output_number = first_file_output + result.files_size();
    // If that fails, the launcher finds no file and says so.
    static_cast<void>(::rename(overflow_path_.c_str(),
                               outgoing_file(setup_.scratch(), key_of(attempt_), output_number).c_str()));
    wire::OutputFile& file = *result.add_files();
    file.set_output_number(output_number);
    file.set_name(overflow_name());
    file.set_size(overflowed_ + (dropped_ > 0 ? std::ssize(cut_mark) : 0));
}

void OutputSink::finish(wire::FromShepherd& message) {
    while (read()) {
    }
    send_to(message);
    if (named_) note_failure_of([&] { named_->finish(message); });
    if (!overflow_) return;
    note_failure_of([&] { close_written(std::move(overflow_), overflow_path_); });
    report_overflow(*message.mutable_result());
}

}  // namespace htcgrid::node
