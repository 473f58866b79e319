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

constexpr std::string_view cut_mark = "\n[htcgrid: cut here, at the limit overflow_output]\n";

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
    : part_{part}, plan_{plan}, setup_{setup}, attempt_{attempt} {
    if (!plan.path.empty()) named_ = open_named(plan);
    // Writing to a pipe can block, and we must stay free to end the task.
    if (struct stat status{}; named_ && ::fstat(named_.get(), &status) == 0 && S_ISFIFO(status.st_mode)) {
        task_end_ = std::move(named_);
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
    const bool is_captured = !named_ || plan_.is_kept;
    if (failure_) return true;
    try {
        const std::size_t kept = is_captured || plan_.captures_too ? keep_beginning(bytes) : 0;
        if (named_) write_all(named_.get(), bytes, plan_.path);
        if (is_captured && kept < bytes.size()) overflow(bytes.substr(kept));
    } catch (const Error& error) {
        failure_ = error.what();
    }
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
                       name_of(part_ == 1 ? Stream::out : Stream::err));
}

void OutputSink::overflow(std::string_view bytes) {
    if (!overflow_) {
        const fs::path directory = plan_.is_kept ? setup_.scratch() : setup_.overflow_directory();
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
    if (unsent_.empty()) return;
    wire::Chunk& chunk = *message.add_chunks();
    *chunk.mutable_attempt() = attempt_;
    chunk.set_part(part_);
    chunk.set_offset(captured_ - std::ssize(unsent_));
    chunk.set_data(std::exchange(unsent_, {}));
}

/// A network file system may report a full disk only now.
void OutputSink::close(Fd& file, const fs::path& path) {
    if (::close(file.release()) != 0 && !failure_)
        failure_ = fmt::format("cannot write {}: {}", quote(path.native()), error_text());
}

void OutputSink::report_overflow(wire::Result& result) {
    wire::Overflow& overflow = *result.add_overflows();
    overflow.set_part(part_);
    overflow.set_path(plan_.is_kept ? overflow_name() : overflow_path_.native());
    overflow.set_size(overflowed_);
    overflow.set_dropped(dropped_);
    if (!plan_.is_kept) return;
    const int part = first_file_part + result.files_size();
    // If that fails, the launcher finds no file and says so.
    static_cast<void>(
        ::rename(overflow_path_.c_str(), outgoing_file(setup_.scratch(), key_of(attempt_), part).c_str()));
    wire::OutputFile& file = *result.add_files();
    file.set_part(part);
    file.set_name(overflow_name());
    file.set_size(overflowed_ + (dropped_ > 0 ? std::ssize(cut_mark) : 0));
}

void OutputSink::finish(wire::FromShepherd& message) {
    while (read()) {
    }
    send_to(message);
    if (named_) close(named_, plan_.path);
    if (!overflow_) return;
    close(overflow_, overflow_path_);
    report_overflow(*message.mutable_result());
}

}  // namespace htcgrid::node
