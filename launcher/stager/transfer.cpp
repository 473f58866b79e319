#include "launcher/stager/transfer.hpp"

#include <fcntl.h>

#include "launcher/stager/local.hpp"
#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/model/stages.hpp"

namespace htcgrid::stager {
namespace {

bool is_http(std::string_view url) {
    return scheme_of(url) == Scheme::http || scheme_of(url) == Scheme::https;
}

void fetch(const Transfer& transfer, const fs::path& file) {
    if (is_http(transfer.from)) return http_get(transfer.from, file);
    if (const auto text = text_of_data_url(transfer.from))
        return write_all(open_file(file, O_WRONLY | O_CREAT | O_TRUNC, 0666).get(), *text, file);
    if (scheme_of(transfer.from) == Scheme::gsiftp)
        return gridftp_copy(
            {.from = transfer.from, .to = url_of_path(file), .from_subject = transfer.from_subject});
    stager::copy_file(path_of_file_url(transfer.from), file);
}

void send(const fs::path& file, const Transfer& transfer) {
    if (is_http(transfer.to)) return http_put(file, transfer.to);
    if (::access(file.c_str(), R_OK) != 0) fail_on_file("read", file);
    gridftp_copy({.from = url_of_path(file), .to = transfer.to, .to_subject = transfer.to_subject});
}

void make_own_directory(const fs::path& path) {
    const fs::path directory = path.has_filename() ? path : path.parent_path();
    make_directories(directory.parent_path());
    make_private_directory(directory);
}

void copy_directory(Transfer transfer) {
    if (is_http(transfer.from) || is_http(transfer.to))
        refuse("HTTP moves no directories", Remedy{"name each file"});
    if (!transfer.to.ends_with('/')) transfer.to += '/';
    if (scheme_of(transfer.from) == Scheme::file && scheme_of(transfer.to) == Scheme::file)
        return copy_tree(path_of_file_url(transfer.from), path_of_file_url(transfer.to));
    for (std::string* const url : {&transfer.from, &transfer.to}) {
        if (scheme_of(*url) == Scheme::file) *url = url_of_path(path_of_file_url(*url));
    }
    gridftp_copy(transfer);
}

}  // namespace

void copy(const Transfer& transfer) {
    if (transfer.from.empty()) return make_own_directory(path_of_file_url(transfer.to));
    if (transfer.from.ends_with('/') && (!is_http(transfer.from) || transfer.to.ends_with('/')))
        return copy_directory(transfer);
    Transfer file = transfer;
    if (file.to.ends_with('/')) file.to += file_name_in(file.from);
    if (scheme_of(file.to) == Scheme::file)
        return place_file(path_of_file_url(file.to), file.executable,
                          [&](const fs::path& draft) { fetch(file, draft); });
    if (scheme_of(file.from) == Scheme::file) return send(path_of_file_url(file.from), file);
    if (scheme_of(file.from) == Scheme::gsiftp && !is_http(file.to)) return gridftp_copy(file);
    const TemporaryFile relay{fs::temp_directory_path() / ("htcgrid-" + random_token())};
    relay.write("");  // This makes the file private before it holds any data.
    fetch(file, relay.path());
    send(relay.path(), file);
}

void remove(const std::string& url) {
    if (is_http(url)) return http_delete(url);
    if (scheme_of(url) == Scheme::gsiftp) return gridftp_delete(url);
    remove_path(path_of_file_url(url));
}

}  // namespace htcgrid::stager
