#include "libhtcgrid/client/temporary_gateway.hpp"

#include <atomic>
#include <mutex>
#include <set>
#include <thread>

#include "libhtcgrid/base/command.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/lock.hpp"
#include "libhtcgrid/base/process_list.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid {
namespace {

using namespace std::chrono_literals;

/// The homes whose gateways may be running for this process.
class KeptGateways {
public:
    KeptGateways() = default;
    KeptGateways(const KeptGateways&) = delete;
    KeptGateways& operator=(const KeptGateways&) = delete;
    ~KeptGateways() { release(); }

    void add(const Home& home, const std::function<void()>& start) {
        std::unique_lock lock{mutex_};
        if (is_released_) {
            lock.unlock();
            for (;;) std::this_thread::sleep_for(1h);
        }
        roots_.insert(home.root());
        start();
    }

    void release() noexcept {
        const std::scoped_lock lock{mutex_};
        is_released_ = true;
        try {
            for (const fs::path& root : std::exchange(roots_, {})) release_one(Home{root});
        } catch (const std::exception&) {
            return;  // The supervisor soon notices by itself that we are gone.
        }
    }

private:
    static void release_one(const Home& home) {
        const ProcessList users{home.temporary_users()};
        if (!users.remove(::getpid())) return;
        const auto supervisor = RoleLock::holder(home.supervisor_lock());
        if (!supervisor || supervisor->pid <= 0) return;
        const std::string identity = process_identity(supervisor->pid);
        // This makes the supervisor look at the list now. A process that does not wait for it ignores this
        // signal.
        ::kill(supervisor->pid, SIGURG);
        poll_until([&] { return !find_live_process(identity) || !users.is_empty(); }, 2min);
    }

    std::mutex mutex_;
    std::set<fs::path> roots_;
    bool is_released_ = false;
};

KeptGateways& kept_gateways() {
    static KeptGateways kept;
    return kept;
}

std::atomic<bool>& is_temporary_gateway_enough() {
    static std::atomic<bool> is_enough = false;
    return is_enough;
}

}  // namespace

bool has_temporary_gateway(const Home& home) {
    return ::access(home.temporary_users().c_str(), F_OK) == 0;
}

bool is_gateway_short_lived(const Home& home) {
    return has_temporary_gateway(home) || ::access(home.gateway_batch_job().c_str(), F_OK) == 0;
}

void accept_temporary_gateway(bool is_enough) {
    is_temporary_gateway_enough() = is_enough;
}

bool accepts_temporary_gateway() {
    return is_temporary_gateway_enough();
}

void start_temporary_gateway(const Home& home) {
    // It gets all our variables, since it may have to ask the scheduler about the last gateway's batch job.
    Environment variables = current_environment();
    variables["HTCGRID_HOME"] = home.root();
    Command command{.words = {sibling_program("htcgridd"), "up", "--for", std::to_string(::getpid())},
                    .timeout = 24h};
    for (const auto& [name, value] : variables)
        command.environment.push_back(fmt::format("{}={}", name, value));
    kept_gateways().add(home, [&] {
        const CommandResult result = run_command(command);
        static_cast<void>(try_write(STDERR_FILENO, result.err));
        if (result.status != 0)
            fail(ErrorKind::unavailable, "the gateway in {} could not be started",
                 quote(home.root().native()));
    });
}

void keep_temporary_gateway(const Home& home) {
    kept_gateways().add(home, [&] { ProcessList{home.temporary_users()}.add(::getpid()); });
}

void release_temporary_gateways() {
    kept_gateways().release();
}

}  // namespace htcgrid
