#include "launcher/shepherd/output_sink.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <utility>

#include "launcher/shepherd/scratch_paths.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/names.hpp"
#include "libhtcgrid/base/units.hpp"

namespace htcgrid::node {
namespace {

constexpr std::size_t pipe_bytes = 64 * kibibyte;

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
    static std::array<char, pipe_bytes> buffer;
    const ssize_t size = ::read(our_end_.get(), buffer.data(), buffer.size());
    if (size <= 0) return false;
    take({buffer.data(), static_cast<std::size_t>(size)});
    return true;
}

void OutputSink::take(std::string_view bytes) {
    if (failure_) return;
    note_failure_of([&] {
        if (named_) named_->write(bytes);
        if (is_captured_whole() || spec_.captures_too) capture(bytes);
    });
}

void OutputSink::keep(std::string_view bytes) {
    if (!file_ && (!spec_.is_sent_at_end || captured_ + std::ssize(bytes) <= full_chunk_bytes)) {
        // A task that has filled its pipe will print more, and a string that grew by steps would be copied
        // often.
        if (bytes.size() == pipe_bytes) unsent_.reserve(full_chunk_bytes + pipe_bytes);
        unsent_ += bytes;
        return;
    }
    const fs::path path = outgoing_file(setup_.scratch(), key_of(attempt_), output_number_);
    if (!file_) {
        Fd file = open_file(path, O_WRONLY | O_CREAT | O_TRUNC);
        // The umask is the task's, and may have cleared the owner's bits.
        ::fchmod(file.get(), S_IRUSR | S_IWUSR);
        write_all(file.get(), unsent_, path);
        file_ = std::move(file);
        unsent_.clear();
    }
    write_all(file_.get(), bytes, path);
}

void OutputSink::capture(std::string_view bytes) {
    const wire::TaskRules& rules = setup_.rules();
    const std::int64_t limit = rules.captured_bytes() + (is_captured_whole() ? rules.overflow_bytes() : 0);
    const std::string_view kept = bytes.substr(0, limit - captured_);
    keep(kept);
    captured_ += std::ssize(kept);
    if (kept.size() == bytes.size() || !is_captured_whole()) return;
    refuse("its {} passed the limit of {}", name_of(output_number_ == 1 ? Stream::out : Stream::err),
           format_size(limit), Remedy{"send so much to a file, or raise the setting overflow_output"});
}

void OutputSink::send_to(wire::FromShepherd& message) {
    if (named_ && !failure_) note_failure_of([&] { named_->flush_if_quiet(); });
    if (!spec_.is_sent_at_end) add_chunk(message);
}

void OutputSink::add_chunk(wire::FromShepherd& message) {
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

void OutputSink::finish(wire::FromShepherd& message) {
    while (read()) {
    }
    send_to(message);
    add_chunk(message);
    if (file_) message.mutable_result()->set_stdout_file_size(captured_);
    if (named_) note_failure_of([&] { named_->finish(message); });
    if (captured_ <= setup_.rules().captured_bytes()) return;
    wire::LongStream& stream = *message.mutable_result()->add_long_streams();
    stream.set_output_number(output_number_);
    stream.set_size(captured_ - setup_.rules().captured_bytes());
}

}  // namespace htcgrid::node
