#pragma once

#include <list>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "libhtcgrid/identity/user_files.hpp"
#include "libhtcgrid/store/subscriptions.hpp"

namespace htcgrid::seg {

struct Message {
    std::vector<std::string> headers;
    std::string body;
};

/// Has many HTTP POSTs under way at once, on one thread. Each goes to its subscription's peer and nowhere
/// else: no name is looked up, no proxy asked and no redirection followed.
class Courier {
public:
    struct Options {
        identity::CredentialFiles credential;  ///< To show to an https consumer.
        fs::path ca_directory;                 ///< Its certificate or proxy must lead to one of these.
    };

    struct Return {
        store::Notice notice;
        std::optional<std::string> failure;
    };

    explicit Courier(Options options);
    Courier(const Courier&) = delete;
    Courier& operator=(const Courier&) = delete;
    ~Courier();

    void send(const store::Notice& notice, Message message);

    /// Returns those that have ended, after at most so long.
    [[nodiscard]] std::vector<Return> work(Duration longest);
    /// Cuts that short, from any thread.
    void wake() const;

private:
    struct Errand;
    [[nodiscard]] std::vector<Return> collect();

    Options options_;
    std::shared_ptr<void> multi_;
    std::list<Errand> errands_;
};

}  // namespace htcgrid::seg
