#pragma once

#include <future>
#include <map>
#include <mutex>

#include "libhtcgrid/auth/x509.hpp"
#include "libhtcgrid/base/process.hpp"

namespace htcgrid::gram {

/// Provides the keys of jobs' proxies. They must be RSA keys, or a GridFTP server takes no delegation from
/// them, and making one takes longer than everything else that a short job needs. So one key is made in
/// advance, and the jobs that one user submits within a minute use the same key. Any thread may call it.
class ProxyKeyCache {
public:
    [[nodiscard]] auth::Key key_for(const std::string& subject, const std::string& account);

private:
    struct IssuedKey {
        std::shared_future<auth::Key> key;
        Clock::time_point at;
    };

    std::mutex mutex_;
    std::shared_future<auth::Key> spare_;
    std::map<std::pair<std::string, std::string>, IssuedKey> issued_;
};

}  // namespace htcgrid::gram
