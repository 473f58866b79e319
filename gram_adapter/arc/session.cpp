// The requests below /jobs/ID/session: uploads, downloads, listings and deletions.
#include "gram_adapter/arc/session_files.hpp"
#include "gram_adapter/arc/session_paths.hpp"
#include "libhtcgrid/base/process.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/store/incoming_file.hpp"

namespace htcgrid::arc {
namespace {

constexpr unsigned status_partial = 206;
constexpr unsigned status_multiple = 207;
constexpr unsigned status_bad_range = 416;

[[noreturn]] void fail_on_missing_file(const std::string& path) {
    fail(ErrorKind::not_found, "the session has no file {}", quote(path));
}

std::string checked_path(const std::string& path) {
    const std::optional<std::string> normal = normal_session_path(path);
    if (!normal) fail_on_missing_file(path);
    return *normal;
}

HttpReply send_file(const Call& call, gram::Download file) {
    HttpReply reply{.content_type = "application/octet-stream", .headers = {{"Accept-Ranges", "bytes"}}};
    if (const auto range = parse_range(call.request.header("range"), file.size)) {
        if (range->end <= range->first)
            return {.status = status_bad_range,
                    .headers = {{"Content-Range", fmt::format("bytes */{}", file.size)}}};
        reply.status = status_partial;
        reply.headers.emplace_back("Content-Range",
                                   fmt::format("bytes {}-{}/{}", range->first, range->end - 1, file.size));
        file.size = range->end - range->first;
        file.read = [read = std::move(file.read), first = range->first](db::Connection& connection,
                                                                        std::int64_t offset) {
            return read(connection, first + offset);
        };
    }
    // Reading the bytes would count as their delivery.
    if (call.request.method == "HEAD")
        file.read = [](db::Connection&, std::int64_t) { return std::string{}; };
    reply.download = std::move(file);
    return reply;
}

DirectoryEntries entries_of(const SessionFiles& files, const std::string& directory) {
    std::optional<DirectoryEntries> entries = list_directory(files.sizes(), directory);
    if (!entries) fail_on_missing_file(directory);
    return std::move(*entries);
}

HttpReply send_listing(const Call& call, const DirectoryEntries& entries) {
    pugi::xml_document document;
    const xml::Node list = document.append_child("list");
    for (const auto& [name, size] : entries) {
        xml::Node entry = xml::add_element(list, size ? "file" : "dir", name);
        if (size) entry.append_attribute("size") = *size;
    }
    return call.reply(status_ok, list);
}

/// A directory has no size. ARC's clients look into one only if its URL ends with a slash.
void add_properties(xml::Node list, const std::string& url, std::optional<std::int64_t> size,
                    Timestamp modified) {
    const xml::Node response = xml::add_element(list, "d:response");
    xml::add_element(response, "d:href", size ? url : url + "/");
    const xml::Node status = xml::add_element(response, "d:propstat");
    const xml::Node properties = xml::add_element(status, "d:prop");
    xml::add_element(status, "d:status", "HTTP/1.1 200 OK");
    const xml::Node type = xml::add_element(properties, "d:resourcetype");
    size ? xml::add_element(properties, "d:getcontentlength", std::to_string(*size))
         : xml::add_element(type, "d:collection");
    xml::add_element(properties, "d:getlastmodified", format_utc(modified));
}

HttpReply send_properties(const Call& call, const SessionFiles& files, const std::string& id,
                          const std::string& path) {
    pugi::xml_document document;
    xml::Node list = document.append_child("d:multistatus");
    list.append_attribute("xmlns:d") = "DAV:";
    // ARC's clients take a name in such a URL as it stands, so it is not escaped.
    const std::string url = fmt::format("{}{}/jobs/{}/session{}{}", call.request.base_url, call.base_path, id,
                                        path.empty() ? "" : "/", path);
    const Timestamp modified = files.job().ended.value_or(files.job().submitted);
    if (const auto file = files.open(path)) {
        add_properties(list, url, file->size, modified);
    } else {
        const DirectoryEntries entries = entries_of(files, path);
        add_properties(list, url, std::nullopt, modified);
        if (call.request.header("depth") != "0") {
            for (const auto& [name, size] : entries)
                add_properties(list, fmt::format("{}/{}", url, name), size, modified);
        }
    }
    return {status_multiple, xml::to_text(list), "application/xml"};
}

class SessionUpload {
public:
    SessionUpload(store::GridSession session, std::string name, Duration timeout)
        : session_{std::move(session)}, name_{std::move(name)}, timeout_{timeout} {}

    std::optional<HttpReply> take(store::Database& database, std::string_view piece, bool is_last) {
        db::Connection& connection = database.connection();
        file_.add(connection, piece);
        if (is_last) {
            store::SessionInput input{.name = name_, .size = file_.size()};
            input.digest = file_.finish(connection);
            store::put_session_input(database, session_, input, timeout_);
            return HttpReply{};
        }
        if (Clock::now() > next_postponement_) {
            store::postpone_uploads(connection, session_, timeout_);
            next_postponement_ = Clock::now() + timeout_ / 4;
        }
        return std::nullopt;
    }

private:
    store::GridSession session_;
    std::string name_;
    Duration timeout_;
    store::IncomingFile file_{session_.owner};
    Clock::time_point next_postponement_;
};

/// Whether the request has no Content-Range, or one that covers the whole file.
bool has_whole_file(const gram::HttpRequest& request) {
    const std::string range = request.header("content-range");
    const auto size = to_integer<std::int64_t>(request.header("content-length")).value_or(0);
    return range.empty() || (size > 0 && range == fmt::format("bytes 0-{}/{}", size - 1, size));
}

}  // namespace

gram::Upload begin_session_upload(const Call& call, const std::string& id, const std::string& path) {
    store::GridSession session = call.session(id, auth::Scope::modify);
    std::string name = checked_path(path);
    if (name.empty() || path.ends_with('/')) refuse("a file needs a name");
    // A part of a file would start the job too early. ARC's clients send the whole file after this status.
    if (!has_whole_file(call.request)) {
        return [](store::Database&, std::string_view, bool) {
            return HttpReply{status_not_implemented, "a file must come in one request\n"};
        };
    }
    if (!session.awaits_inputs && !store::find_session_input(call.connection(), session, name))
        fail(ErrorKind::conflict, "the job takes no more input files");
    const auto upload = std::make_shared<SessionUpload>(std::move(session), std::move(name),
                                                        call.context.settings->grid.upload_timeout);
    return [upload](store::Database& database, std::string_view piece, bool is_last) {
        return upload->take(database, piece, is_last);
    };
}

HttpReply answer_for_session(const Call& call, const std::string& id, const std::string& path) {
    const std::string& method = call.request.method;
    if (method == "PUT")
        return begin_session_upload(call, id, path)(call.database, call.request.body, true)
            .value_or(HttpReply{});
    if (!call.is_reading() && method != "PROPFIND" && method != "DELETE") return call.not_implemented();
    const SessionFiles files{call,
                             call.session(id, method == "DELETE" ? auth::Scope::modify : auth::Scope::read)};
    const std::string name = checked_path(path);
    if (method == "PROPFIND") return send_properties(call, files, id, name);
    if (method == "DELETE") {
        if (!files.remove(name)) fail_on_missing_file(name);
        return {.status = status_accepted};
    }
    std::optional<gram::Download> file = files.open(name);
    return file ? send_file(call, std::move(*file)) : send_listing(call, entries_of(files, name));
}

}  // namespace htcgrid::arc
