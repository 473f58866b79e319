#pragma once

#include <future>
#include <map>
#include <mutex>

#include "libhtcgrid/identity/x509.hpp"
#include "libhtcgrid/system/process.hpp"

namespace htcgrid::gram5 {

/// The keys of jobs' proxies. They must be RSA keys, or a GridFTP server takes no delegation from them, and
/// one of those takes longer to make than all else that a short job needs. So one is made ahead, and the jobs
/// that one user submits within a minute share theirs. For any thread.
class KeyMaker {
public:
    [[nodiscard]] identity::Key key_for(const std::string& subject, const std::string& account);

private:
    struct Given {
        std::shared_future<identity::Key> key;
        Clock::time_point at;
    };

    std::mutex mutex_;
    std::shared_future<identity::Key> spare_;
    std::map<std::pair<std::string, std::string>, Given> given_;
};

}  // namespace htcgrid::gram5
