#include "launcher/stager/transfer.hpp"

#include <sys/stat.h>

#include "libhtcgrid/model/fail.hpp"
#include "libhtcgrid/model/stages.hpp"
#include "libhtcgrid/model/text.hpp"
#include "libhtcgrid/system/crypto.hpp"
#include "libhtcgrid/system/host.hpp"

namespace htcgrid::stager {
namespace {

bool is_http(std::string_view url) {
    return scheme_of(url) == Scheme::http || scheme_of(url) == Scheme::https;
}

std::string url_of(const fs::path& path) {
    return "file://" + percent_encode(path.native());
}

void copy_here(const fs::path& from, const fs::path& to, fs::copy_options options) {
    std::error_code error;
    fs::copy(from, to, options, error);
    if (error) refuse("{}", error.message());
}

void fetch(const Transfer& transfer, const fs::path& file) {
    if (is_http(transfer.from)) return http_get(transfer.from, file);
    if (scheme_of(transfer.from) == Scheme::gsiftp)
        return gridftp_copy(
            {.from = transfer.from, .to = url_of(file), .from_subject = transfer.from_subject});
    const fs::path source = path_of_file_url(transfer.from);
    if (fs::is_directory(source)) refuse("it is a directory: end both URLs with /");
    copy_here(source, file, fs::copy_options::none);
}

void fetch_into_place(const Transfer& transfer) {
    const fs::path path = path_of_file_url(transfer.to);
    make_directories(path.parent_path());
    const PassingFile draft{path.parent_path() / (".htcgrid-" + random_token())};
    fetch(transfer, draft.path());
    if (transfer.executable) fs::permissions(draft.path(), fs::perms::owner_exec, fs::perm_options::add);
    // A rename would put a plain file in the place of /dev/null.
    if (fs::is_other(path)) return;
    if (::rename(draft.path().c_str(), path.c_str()) != 0) fail_on_file("write", path);
}

void send(const fs::path& file, const Transfer& transfer) {
    if (is_http(transfer.to)) return http_put(file, transfer.to);
    if (::access(file.c_str(), R_OK) != 0) fail_on_file("read", file);
    gridftp_copy({.from = url_of(file), .to = transfer.to, .to_subject = transfer.to_subject});
}

void copy_directory(Transfer transfer) {
    if (is_http(transfer.from) || is_http(transfer.to)) refuse("HTTP moves no directories: name each file");
    if (!transfer.to.ends_with('/')) transfer.to += '/';
    if (scheme_of(transfer.to) == Scheme::file) make_directories(path_of_file_url(transfer.to));
    if (scheme_of(transfer.from) == Scheme::file && scheme_of(transfer.to) == Scheme::file) {
        return copy_here(path_of_file_url(transfer.from), path_of_file_url(transfer.to),
                         fs::copy_options::recursive | fs::copy_options::overwrite_existing);
    }
    for (std::string* const url : {&transfer.from, &transfer.to}) {
        if (scheme_of(*url) == Scheme::file) *url = url_of(path_of_file_url(*url));
    }
    gridftp_copy(transfer);
}

void remove_here(const fs::path& path) {
    // "${GLOBUS_USER_HOME}/" with the rest forgotten must not cost somebody their home.
    const fs::path home = fs::weakly_canonical(account_of(::geteuid()).home);
    const fs::path from_here = home.lexically_relative(fs::weakly_canonical(path));
    if (!fs::is_symlink(path) && !from_here.native().starts_with(".."))
        refuse("that would delete the home directory");
    std::error_code error;
    if (fs::is_other(fs::symlink_status(path, error))) return;
    if (path.has_filename() && fs::is_directory(fs::symlink_status(path, error)) && !fs::is_empty(path))
        refuse("it is a directory with files in it: end the URL with /");
    fs::remove_all(path, error);
    if (error) refuse("{}", error.message());
}

}  // namespace

void copy(const Transfer& transfer) {
    if (transfer.from.ends_with('/') && (!is_http(transfer.from) || transfer.to.ends_with('/')))
        return copy_directory(transfer);
    Transfer file = transfer;
    if (file.to.ends_with('/')) file.to += split(split(file.from, '?').front(), '/').back();
    if (scheme_of(file.to) == Scheme::file) return fetch_into_place(file);
    if (scheme_of(file.from) == Scheme::file) return send(path_of_file_url(file.from), file);
    if (!is_http(file.from) && !is_http(file.to)) return gridftp_copy(file);
    const PassingFile relay{fs::temp_directory_path() / ("htcgrid-" + random_token())};
    relay.write("");  // Private, before anything is in it.
    fetch(file, relay.path());
    send(relay.path(), file);
}

void remove(const std::string& url) {
    if (is_http(url)) return http_delete(url);
    if (scheme_of(url) == Scheme::gsiftp) return gridftp_delete(url);
    remove_here(path_of_file_url(url));
}

}  // namespace htcgrid::stager
