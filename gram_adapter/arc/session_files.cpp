#include "gram_adapter/arc/session_files.hpp"

#include "libhtcgrid/store/files.hpp"
#include "libhtcgrid/store/output.hpp"

namespace htcgrid::arc {
namespace {

constexpr TaskIndex only_task = 1;

/// A job with output that nobody has fetched would never expire. Its captured streams are only copies of its
/// output files, so they need not be fetched too.
void mark_fetched(db::Connection& connection, const std::string& owner, JobId job,
                  const api::OutputFile& file) {
    std::vector<api::OutputFile> fetched{file};
    if (constexpr int streams = 2; file.output_number > streams) {
        for (int stream = 1; stream <= streams; ++stream) fetched.emplace_back(file).output_number = stream;
    }
    store::mark_delivered(connection, owner, job, fetched);
}

}  // namespace

std::vector<api::OutputFile> SessionFiles::streams() const {
    // A job that has ended has its streams among its outputs, unless it was lost with its node.
    const bool has_outputs =
        has_ended(job_.state) &&
        (job_.state == TaskState::done ||
         !store::list_output_files(call_.connection(), session_.owner, {session_.job}, {}).files.empty());
    if (has_outputs || !job_.started) return {};
    const Activity activity = parse_activity(store::read_description(call_.connection(), session_.id));
    auto [out, err] = store::measure_streams(call_.connection(), session_.job, only_task);
    out.name = activity.stdout_path;
    err.name = activity.stderr_path == out.name ? "" : activity.stderr_path;
    std::vector<api::OutputFile> named{out, err};
    std::erase_if(named, [](const api::OutputFile& stream) { return stream.name.empty(); });
    return named;
}

gram::Download SessionFiles::download_of(const api::OutputFile& file) const {
    return {file.size, [file, owner = session_.owner, job = session_.job](db::Connection& connection,
                                                                          std::int64_t offset) {
                std::string piece = store::output_piece(connection, owner, job, file, offset);
                if (offset + std::ssize(piece) == file.size) mark_fetched(connection, owner, job, file);
                return piece;
            }};
}

std::optional<gram::Download> SessionFiles::open(const std::string& name) const {
    db::Connection& connection = call_.connection();
    if (const auto output = has_ended(job_.state)
                                ? store::find_output_file(connection, session_.job, only_task, name)
                                : std::nullopt) {
        if (output->size == 0 && call_.is_reading())
            mark_fetched(connection, session_.owner, session_.job, *output);
        return download_of(*output);
    }
    for (const api::OutputFile& stream : streams()) {
        if (stream.name == name) return download_of(stream);
    }
    const auto input =
        has_ended(job_.state) ? std::nullopt : store::find_session_input(connection, session_, name);
    if (!input || !input->digest) return std::nullopt;
    return gram::Download{input->size, [owner = session_.owner, digest = *input->digest](
                                           db::Connection& reader, std::int64_t offset) {
                              return store::read_own_file(reader, owner, digest, offset);
                          }};
}

std::map<std::string, std::int64_t> SessionFiles::sizes() const {
    std::map<std::string, std::int64_t> sizes;
    if (!has_ended(job_.state)) {
        for (const store::SessionInput& input : store::read_session_inputs(call_.connection(), session_)) {
            if (input.digest) sizes[input.name] = input.size;
        }
    }
    for (const api::OutputFile& stream : streams()) sizes[stream.name] = stream.size;
    for (store::FileQuery query{.from = only_task}; has_ended(job_.state);) {
        const api::FileList page =
            store::list_output_files(call_.connection(), session_.owner, {session_.job}, query);
        if (page.files.empty()) break;
        for (const api::OutputFile& file : page.files) sizes[file.name] = file.size;
        query.from_output_number = page.files.back().output_number + 1;
    }
    return sizes;
}

bool SessionFiles::remove(const std::string& name) const {
    if (!open(name)) return false;
    if (has_ended(job_.state)) {
        store::forget_output_file(call_.connection(), session_.job, {.index = only_task, .name = name});
    } else if (!store::remove_session_input(call_.database, session_, name,
                                            call_.context.settings->grid.upload_timeout)) {
        fail(ErrorKind::conflict, "a file cannot be deleted between the job's last upload and its end");
    }
    return true;
}

}  // namespace htcgrid::arc
