#pragma once

#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "libhtcgrid/identity/user_files.hpp"
#include "libhtcgrid/store/grid_jobs.hpp"

namespace htcgrid::seg {

struct Message {
    std::vector<std::string> headers;
    std::string body;
    bool is_put = false;
};

/// Has many HTTP requests under way at once, on one thread. Each goes to its peer and nowhere else: no name
/// is looked up, no proxy asked and no redirection followed.
class Courier {
public:
    struct Options {
        identity::CredentialFiles credential;  ///< To show to an https consumer.
        fs::path ca_directory;                 ///< Its certificate or proxy must lead to one of these.
        std::string sealing_secret;
    };

    /// A GRAM5 client wants to see its own user's proxy, and must show one too.
    struct Impersonation {
        std::string subject;
        std::string sealed_proxy;

        /// Nothing for a job of another door.
        [[nodiscard]] static std::optional<Impersonation> of(const store::GridJob& job);
    };

    struct Order {
        std::int64_t id = 0;
        std::string url;
        std::string peer;
        Message message;
        std::optional<Impersonation> as;
        std::chrono::seconds patience{10};
    };

    struct Return {
        std::int64_t id = 0;
        std::optional<std::string> failure;
    };

    explicit Courier(Options options);
    Courier(const Courier&) = delete;
    Courier& operator=(const Courier&) = delete;
    ~Courier();

    void send(Order order);

    /// Returns those that have ended, after at most so long.
    [[nodiscard]] std::vector<Return> work(Duration longest);
    /// Cuts that short, from any thread.
    void wake() const;
    /// Repeats `step`, which is to call `work`, until told to stop. After an Error it calls `recover`, and
    /// rests a little.
    void repeat(const std::stop_token& stop, const std::function<void()>& step,
                const std::function<void(const Error&)>& recover) const;

private:
    struct Errand;
    [[nodiscard]] std::vector<Return> collect();

    Options options_;
    std::shared_ptr<void> multi_;
    std::list<Errand> errands_;
    std::vector<Return> unsendable_;
};

/// After a message has failed so many times.
[[nodiscard]] Duration pause_after(int failures);

}  // namespace htcgrid::seg
