#include "launcher/shepherd/output_sink.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <utility>

#include "launcher/shepherd/layout.hpp"
#include "libhtcgrid/model/fail.hpp"
#include "libhtcgrid/model/limits.hpp"
#include "libhtcgrid/model/text.hpp"

namespace htcgrid::node {
namespace {

Fd open_named(const StreamPlan& plan) {
    const fs::path path = plan.path;
    if (path.has_parent_path()) ::mkdir(path.parent_path().c_str(), 0777);
    // Without O_NONBLOCK a named pipe that nobody reads would hang the slot.
    const int flags = O_WRONLY | O_CREAT | O_NOCTTY | (plan.appends ? O_APPEND : O_TRUNC);
    Fd file = open_file(path, flags | O_NONBLOCK, 0666);
    ::fcntl(file.get(), F_SETFL, flags);
    return file;
}

std::string_view take_front(std::string_view& bytes, std::int64_t most) {
    const std::string_view front = bytes.substr(0, std::max<std::int64_t>(most, 0));
    bytes.remove_prefix(front.size());
    return front;
}

}  // namespace

OutputSink::OutputSink(int part, const StreamPlan& plan, const wire::NodeSetup& setup,
                       const wire::AttemptId& attempt)
    : part_{part},
      setup_{setup},
      attempt_{attempt},
      is_captured_{plan.path.empty()},
      captures_too_{plan.captures_too},
      path_{plan.path} {
    if (!is_captured_) file_ = open_named(plan);
    // Writing to a pipe can block, and we must stay free to end the task.
    if (struct stat status{}; file_ && ::fstat(file_.get(), &status) == 0 && S_ISFIFO(status.st_mode)) {
        task_end_ = std::move(file_);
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
    try {
        if (captures_too_ && !is_captured_) keep_beginning(bytes);
        if (!failure_) is_captured_ ? capture(bytes) : write_to_file(bytes);
    } catch (const Error& error) {
        failure_ = error.what();
    }
    return true;
}

void OutputSink::write_to_file(std::string_view bytes) {
    write_all(file_.get(), bytes, path_);
}

std::size_t OutputSink::keep_beginning(std::string_view bytes) {
    const std::string_view kept = take_front(bytes, setup_.rules().captured_bytes() - captured_);
    unsent_ += kept;
    captured_ += std::ssize(kept);
    return kept.size();
}

void OutputSink::capture(std::string_view bytes) {
    bytes.remove_prefix(keep_beginning(bytes));
    if (bytes.empty()) return;
    if (!file_) {
        const Stream stream = part_ == 1 ? Stream::out : Stream::err;
        make_directories(setup_.overflow_directory());
        path_ = fs::path{setup_.overflow_directory()} /
                fmt::format("{}.{}", attempt_name(key_of(attempt_)), name_of(stream));
        file_ = open_file(path_, O_WRONLY | O_CREAT | O_TRUNC);
    }
    const std::string_view spilled = take_front(bytes, setup_.rules().overflow_bytes() - overflowed_);
    write_to_file(spilled);
    overflowed_ += std::ssize(spilled);
    if (dropped_ == 0 && !bytes.empty())
        write_to_file("\n[htcgrid: cut here, at the limit overflow_output]\n");
    dropped_ += std::ssize(bytes);
}

void OutputSink::send_to(wire::FromShepherd& message) {
    if (unsent_.empty()) return;
    wire::Chunk& chunk = *message.add_chunks();
    *chunk.mutable_attempt() = attempt_;
    chunk.set_part(part_);
    chunk.set_offset(captured_ - std::ssize(unsent_));
    chunk.set_data(std::exchange(unsent_, {}));
}

void OutputSink::finish(wire::FromShepherd& message) {
    while (read()) {
    }
    send_to(message);
    if (!file_) return;
    // A network file system may report a full disk only now.
    if (::close(file_.release()) != 0 && !failure_) {
        failure_ = fmt::format("cannot write {}: {}", quote(path_.native()), error_text());
    }
    if (!is_captured_) return;
    wire::Overflow& overflow = *message.mutable_result()->add_overflows();
    overflow.set_part(part_);
    overflow.set_path(path_.native());
    overflow.set_size(overflowed_);
    overflow.set_dropped(dropped_);
}

}  // namespace htcgrid::node
