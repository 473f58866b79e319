#include "server/personal/copies.hpp"

#include <algorithm>

#include "controller/local_site.hpp"
#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/host_record.hpp"
#include "libhtcgrid/base/lock.hpp"
#include "libhtcgrid/base/text.hpp"
#include "server/personal/state_files.hpp"

namespace htcgrid::server {
namespace {

/// In the file `copies`, NULs separate these fields.
struct CopiesRecord {
    /// All copies share the id, which distinguishes them from a new home at one of their paths.
    std::string id;
    std::vector<std::string> paths;
};

std::optional<CopiesRecord> read_copies_record(const Home& home) {
    const auto text = try_read_file(home.run() / "copies");
    if (!text) return std::nullopt;
    const auto fields = split(*text, '\0');
    return CopiesRecord{std::string{fields.front()}, {fields.begin() + 1, fields.end()}};
}

void record_path(const Home& home, const std::string& path) {
    CopiesRecord record = read_copies_record(home).value_or(CopiesRecord{random_token()});
    if (std::ranges::count(record.paths, path) > 0) return;
    record.paths.push_back(path);
    std::string text = record.id;
    for (const std::string& known : record.paths) text += '\0' + known;
    replace_file(home.run() / "copies", text);
}

std::vector<Home> other_copies(const Home& home) {
    std::vector<Home> copies;
    const CopiesRecord record = read_copies_record(home).value_or(CopiesRecord{});
    for (const std::string& path : record.paths) {
        const Home other{path};
        const auto theirs = read_copies_record(other);
        std::error_code ignored;
        if (theirs && theirs->id == record.id && !fs::equivalent(other.run(), home.run(), ignored))
            copies.push_back(other);
    }
    return copies;
}

void refuse_running_copy(const Home& home) {
    const auto other = running_copy(home);
    if (!other) return;
    const auto host = other_host(*other);
    fail(ErrorKind::conflict,
         "{} and {} are copies of one home, and the second is running{}. Both would run the same unfinished "
         "jobs, so first stop the second: HTCGRID_HOME={} htcgrid down{}",
         quote(home.root().native()), quote(other->root().native()), host ? " on " + *host : "",
         printable(shell_quote(other->root().native())),
         host ? ". If that host is gone, rename that directory" : "");
}

}  // namespace

std::optional<Home> running_copy(const Home& home) {
    for (const Home& other : other_copies(home)) {
        // A launcher's tasks run on while the services are dead.
        if (other_host(other) || is_gateway_lock_held(other) || RoleLock::holder(lifecycle_lock(other)) ||
            !controller::local_launchers(other).empty())
            return other;
    }
    return std::nullopt;
}

void start_as_only_copy(const Home& home) {
    refuse_running_copy(home);
    const std::string path = fs::canonical(home.root());
    record_path(home, path);
    for (const Home& other : other_copies(home)) {
        try {
            record_path(other, path);
        } catch (const Error&) {
            continue;  // A copy that cannot be written cannot be started either.
        }
    }
    refuse_running_copy(home);  // One that began to start meanwhile may not have known of this one.
}

}  // namespace htcgrid::server
