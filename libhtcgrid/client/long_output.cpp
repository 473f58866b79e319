#include "libhtcgrid/client/long_output.hpp"

#include <algorithm>
#include <utility>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/host.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"

namespace htcgrid::api {
namespace {

/// Reads a file in which release 0.1.0 has left long output. It is either one of the task's output files or a
/// file on its node.
class OverflowFile {
public:
    OverflowFile(Gateway& gateway, JobId job, const TaskOutput& task, const Overflow& overflow)
        : gateway_{gateway},
          job_{job},
          overflow_{overflow},
          file_{.index = task.index,
                .attempt = task.attempt,
                .output_number = output_number_of(overflow.stream)} {}

    /// Returns "" if the file cannot be read, and `problem` then says why.
    std::string piece_at(std::int64_t offset) {
        try {
            return overflow_.path.starts_with('/') ? piece_on_node(offset) : stored_piece(offset);
        } catch (const Error& error) {
            if (error.kind() == ErrorKind::unavailable) throw;
            problem_ = error.what();
            return "";
        }
    }

    [[nodiscard]] const std::string& problem() const { return problem_; }

    void mark_delivered() { mark_streams_delivered(gateway_, job_, {file_}); }

private:
    std::string piece_on_node(std::int64_t offset) {
        // This machine may have another file by that name.
        if (!gateway_.transport().is_local() && overflow_.host != host_name()) refuse("this is another host");
        return read_piece(overflow_.path, offset, mebibyte);
    }

    std::string stored_piece(std::int64_t offset) {
        while (file_.name != overflow_.path) {
            const std::vector<OutputFile> files =
                gateway_.output_files({job_, file_.index}, file_, false).files;
            if (files.empty()) refuse("it is no longer in the store");
            const auto found = std::ranges::find(files, overflow_.path, &OutputFile::name);
            file_ = found == files.end() ? files.back() : *found;
        }
        return gateway_.output_piece(job_, file_, offset);
    }

    Gateway& gateway_;
    JobId job_;
    const Overflow& overflow_;
    // The file as the gateway lists it. Output numbers 1 and 2 stand for the streams' files on a node.
    OutputFile file_;
    std::string problem_ = "the file is shorter than it was";
};

}  // namespace

StoredStream::StoredStream(Gateway& gateway, JobId job, const TaskOutput& task, Stream stream)
    : gateway_{gateway},
      job_{job},
      file_{.index = task.index, .attempt = task.attempt, .output_number = output_number_of(stream)},
      in_page_{stream == Stream::out ? task.out : task.err},
      size_{std::ssize(in_page_)} {
    for (const Overflow& overflow : task.overflow) {
        if (overflow.stream == stream && overflow.is_stored()) size_ += overflow.size;
    }
}

void StoredStream::read(std::int64_t first, std::int64_t end,
                        const std::function<void(std::string_view)>& write) const {
    for (std::string fetched; first < end;) {
        const bool is_in_page = first < std::ssize(in_page_);
        if (!is_in_page) fetched = gateway_.output_piece(job_, file_, first);
        const std::string_view piece = (is_in_page ? in_page_.substr(first) : fetched).substr(0, end - first);
        if (piece.empty()) fail(ErrorKind::internal, "the gateway has sent an empty piece of output");
        write(piece);
        first += std::ssize(piece);
    }
}

void mark_streams_delivered(Gateway& gateway, JobId job, std::vector<OutputFile> streams) {
    try {
        if (!streams.empty()) gateway.mark_delivered(job, {.files = std::move(streams)});
    } catch (const Error&) {  // NOLINT(*-empty-catch)
        // The caller has all the output. A failure only means that the job is kept longer.
    }
}

std::optional<std::string> read_overflow(Gateway& gateway, JobId job, const TaskOutput& task,
                                         const Overflow& overflow,
                                         const std::function<void(std::string_view)>& write) {
    const std::string subject =
        fmt::format("the {} of {}", name_of(overflow.stream), describe({job, task.index}));
    if (overflow.is_stored()) {
        const StoredStream stream{gateway, job, task, overflow.stream};
        try {
            stream.read(stream.size() - overflow.size, stream.size(), write);
        } catch (const Error& error) {
            if (error.kind() != ErrorKind::not_found) throw;
            return fmt::format("{} is incomplete: {}", subject, error.what());
        }
        // A stream that goes on in a file of release 0.1.0 is delivered only once that has been read.
        if (std::ranges::count(task.overflow, overflow.stream, &Overflow::stream) == 1)
            mark_streams_delivered(gateway, job,
                                   {{task.index, task.attempt, output_number_of(overflow.stream)}});
        return std::nullopt;
    }
    if (overflow.path.empty())
        return fmt::format("{} has been purged: {} are gone", subject, format_size(overflow.dropped));
    OverflowFile file{gateway, job, task, overflow};
    for (std::int64_t offset = 0; offset < overflow.size;) {
        const std::string piece = file.piece_at(offset).substr(0, overflow.size - offset);
        if (piece.empty()) {
            return fmt::format("{} continues for another {} in {} on {}, which cannot be read here ({})",
                               subject, format_size(overflow.size - offset), quote(overflow.path),
                               printable(overflow.host), file.problem());
        }
        write(piece);
        offset += std::ssize(piece);
    }
    file.mark_delivered();
    if (overflow.dropped == 0) return std::nullopt;
    return fmt::format(
        "{} was cut: {} more were dropped. To keep large output, write it to a file with --stdout or "
        "--stderr",
        subject, format_size(overflow.dropped));
}

std::vector<std::string> append_overflows(Gateway& gateway, JobId job, TaskOutput& task) {
    std::vector<std::string> problems;
    std::vector<Overflow> missing;
    for (Overflow overflow : task.overflow) {
        std::string rest;
        auto problem =
            read_overflow(gateway, job, task, overflow, [&](std::string_view piece) { rest += piece; });
        overflow.size -= std::ssize(rest);
        std::string& stream = overflow.stream == Stream::out ? task.out : task.err;
        if (stream.empty()) stream.swap(rest);
        stream += rest;
        if (!problem) continue;
        missing.push_back(std::move(overflow));
        problems.push_back(std::move(*problem));
    }
    task.overflow = std::move(missing);
    return problems;
}

}  // namespace htcgrid::api
