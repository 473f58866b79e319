#include "server/personal/takeover.hpp"

#include <fcntl.h>

#include "libhtcgrid/base/command.hpp"
#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"
#include "server/personal/dispatcher_addresses.hpp"
#include "server/personal/host_ownership.hpp"

namespace htcgrid::server {
namespace {

constexpr std::string_view draft_prefix = "draft-";

[[noreturn]] void fail_on_active_host(const Home& home, const std::string& host) {
    fail(ErrorKind::unavailable, "the gateway in {} is alive on {}, so nothing was taken over",
         quote(home.root().native()), host, Remedy{"to move it, run 'htcgrid down' there"});
}

void copy_data(const fs::path& data, const fs::path& draft) {
    make_private_directory(draft);
    const CommandResult copied = run_command({.words = {"cp", "-a", "--reflink=auto", "--", data, draft},
                                              .environment = {"PATH=/usr/bin:/bin"},
                                              .timeout = std::chrono::hours{24}});
    if (copied.status != 0)
        refuse("a takeover needs room for a copy of {}, and that failed: {}", quote(data.native()),
               summarize_output(copied.err));
    ::unlink((draft / "data/postmaster.pid").c_str());
    if (::syncfs(open_file(draft, O_RDONLY | O_DIRECTORY).get()) != 0) fail_on_file("write", draft);
}

/// If this is cut short between its last two renames, PrivatePostgres does the last.
void replace_cluster(const Home& home, const fs::path& draft) {
    remove_tree(next_cluster_directory(home));
    fs::rename(draft, next_cluster_directory(home));
    fs::rename(postgres_directory(home), draft);
    fs::rename(next_cluster_directory(home), postgres_directory(home));
    ::fsync(open_file(home.database(), O_RDONLY | O_DIRECTORY).get());
}

/// Removes the old data, and what interrupted takeovers have left.
void remove_drafts(const Home& home) {
    for (const auto& entry : fs::directory_iterator{home.database()}) {
        if (entry.path().filename().native().starts_with(draft_prefix)) remove_tree(entry);
    }
}

}  // namespace

void take_over(const Home& home, const std::string& host, Duration watch, OldHost old_host) {
    const std::string stamp = activity_stamp(home);
    const auto earlier = read_host_record(home);
    // A gateway with no record has no heartbeat either.
    if ((!earlier && is_gateway_lock_held(home)) || is_still_active(home, stamp, watch))
        fail_on_active_host(home, host);

    const fs::path data = postgres_directory(home) / "data";
    const fs::path draft = home.database() / (std::string{draft_prefix} + random_token());
    const bool has_data = fs::exists(data);
    try {
        if (has_data) copy_data(data, draft);
        if (has_data && old_host == OldHost::ended)
            PrivatePostgres{home, draft}.inherit_stamp(PrivatePostgres{home}.data_stamp());
        if (activity_stamp(home) != stamp) fail_on_active_host(home, other_host(home).value_or(host));
        record_this_host(home, earlier);
    } catch (const Error&) {
        remove_tree(draft);
        // The copy also fails if a third host has won the takeover meanwhile, and has moved the data.
        if (activity_stamp(home) != stamp) fail_on_active_host(home, other_host(home).value_or(host));
        throw;
    }
    if (has_data) replace_cluster(home, draft);
    // The file system may go on honouring the old host's locks.
    for (const fs::path& lock : {home.supervisor_lock(), home.server_lock()}) ::unlink(lock.c_str());
    DispatcherAddresses::forget(home);
    remove_tree(home.host_ports());
    remove_drafts(home);
}

}  // namespace htcgrid::server
