#include "gram_adapter/protocol/proxy_key_cache.hpp"

#include "libhtcgrid/auth/issue.hpp"

namespace htcgrid::gram {

auth::Key ProxyKeyCache::key_for(const std::string& subject, const std::string& account) {
    const auto begin_key = [] { return std::async(std::launch::async, auth::make_rsa_key).share(); };
    const auto now = Clock::now();
    std::unique_lock lock{mutex_};
    std::erase_if(issued_,
                  [&](const auto& entry) { return now - entry.second.at > std::chrono::minutes{1}; });
    IssuedKey& issued = issued_[{subject, account}];
    if (!issued.key.valid()) {
        issued = {spare_.valid() ? spare_ : begin_key(), now};
        spare_ = begin_key();
    }
    const std::shared_future<auth::Key> key = issued.key;
    lock.unlock();
    return key.get();
}

}  // namespace htcgrid::gram
