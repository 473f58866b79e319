#include "server/api/stream_files.hpp"

#include <algorithm>

#include "libhtcgrid/base/files.hpp"
#include "libhtcgrid/store/sites.hpp"
#include "libhtcgrid/store/status.hpp"
#include "server/page/messages.hpp"

namespace htcgrid::server {
namespace {

/// A file of a remote site is not the one that has the same path here.
bool can_read_files_of(const Call& call, const std::string& site) {
    if (call.context.is_site_mode) return false;
    return std::ranges::none_of(store::read_sites(call.connection, store::Removed::include),
                                [&](const SiteInfo& one) { return one.name == site && one.is_remote(); });
}

/// Anything but a regular file gets a `problem`, since reading a pipe or a device could block.
void measure_file(StreamFile& file) {
    std::error_code error;
    const std::uintmax_t size = fs::file_size(file.path, error);
    if (!error && ::access(file.path.c_str(), R_OK) != 0) error.assign(errno, std::generic_category());
    if (error) {
        file.problem = error.message();
    } else {
        file.size = static_cast<std::int64_t>(size);
    }
}

std::vector<StreamFile> find_stream_files(const Call& call) {
    const auto [job, given_index] = call.target();
    const TaskIndex index = given_index.value_or(1);
    const TaskPage page =
        store::task_page(call.connection, call.owner, job, {.from = index, .limit = 1, .with_work = true});
    if (page.tasks.empty() || page.tasks.front().index != index) fail_no_such({job, index});
    if (page.tasks.front().history.empty()) return {};
    const Attempt& attempt = page.tasks.front().history.back();
    const Work work = attempt.work.value_or(Work{});
    // The streams of a task with a scratch directory come back as output files, to the job's directory.
    const bool has_scratch = !work.inputs.empty() || !work.outputs.empty();
    std::vector<StreamFile> files;
    for (const auto& [stream, path] :
         {std::pair{Stream::err, attempt.stderr_path.empty() ? work.stderr_path : attempt.stderr_path},
          std::pair{Stream::out, work.stdout_path}}) {
        if (path.empty() || path == "/dev/null" || (has_scratch && !path.starts_with('/'))) continue;
        StreamFile& file =
            files.emplace_back(StreamFile{stream, fs::path{work.directory} / path, attempt.site});
        if (file.path.starts_with('/') && can_read_files_of(call, file.site)) measure_file(file);
    }
    return files;
}

}  // namespace

Response list_stream_files(Call& call) {
    return json(StreamFiles{find_stream_files(call)});
}

Response send_stream_file_piece(Call& call) {
    const auto stream = parse_name<Stream>(call.parameter("stream").value_or("stdout"));
    const auto offset = call.integer<std::int64_t>("offset", 0);
    const std::vector<StreamFile> files = find_stream_files(call);
    const auto file = std::ranges::find(files, stream, &StreamFile::stream);
    if (file == files.end() || !file->size)
        fail(ErrorKind::not_found, "{} has no file for that stream that the gateway can read",
             describe(call.target()));
    return {.body = offset < file->size ? read_piece(file->path, offset, limits::file_piece_bytes) : "",
            .content_type = "application/octet-stream"};
}

store::ErrorFileReader error_file_reader(const Call& call) {
    return [&call, is_readable = std::map<std::string, bool>{}](const Attempt& attempt,
                                                                std::int64_t bytes) mutable -> std::string {
        StreamFile file{Stream::err, attempt.stderr_path, attempt.site};
        if (!file.path.starts_with('/')) return "";
        if (!is_readable.contains(file.site)) is_readable[file.site] = can_read_files_of(call, file.site);
        if (is_readable[file.site]) measure_file(file);
        if (!file.size) return "";
        return read_piece(file.path, std::max<std::int64_t>(*file.size - bytes, 0), bytes);
    };
}

}  // namespace htcgrid::server
