#pragma once

#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "gram_adapter/store/grid_jobs.hpp"
#include "libhtcgrid/auth/user_files.hpp"

namespace htcgrid::seg {

struct Message {
    std::vector<std::string> headers;
    std::string body;
    bool is_put = false;
};

/// Runs many HTTP requests at once, on one thread. Each goes to its peer and nowhere else: no name is looked
/// up, no proxy is used and no redirection is followed.
class HttpSender {
public:
    struct Options {
        auth::CredentialFiles credential;  ///< The credential that is shown to an https consumer.
        /// A consumer's certificate or proxy must lead to one of these CAs.
        fs::path ca_directory;
        std::string sealing_secret;
    };

    /// A GRAM5 client expects to see its own user's proxy, and must show one too.
    struct UserProxy {
        std::string subject;
        std::string sealed_proxy;

        /// Returns nothing for a job that was not submitted through GRAM5.
        [[nodiscard]] static std::optional<UserProxy> of(const store::GridJob& job);
    };

    struct Request {
        std::int64_t id = 0;
        std::string url;
        std::string peer;
        Message message;
        std::optional<UserProxy> user_proxy;
        std::chrono::seconds timeout{10};
    };

    struct Result {
        std::int64_t id = 0;
        std::optional<std::string> failure;
    };

    explicit HttpSender(Options options);
    HttpSender(const HttpSender&) = delete;
    HttpSender& operator=(const HttpSender&) = delete;
    ~HttpSender();

    void send(Request request);

    /// Returns the results of the requests that have ended. It waits up to `timeout` for one.
    [[nodiscard]] std::vector<Result> poll(Duration timeout);
    /// Interrupts `poll`. Any thread may call it.
    void wake() const;
    /// Repeats `step`, which must call `poll`, until a stop is requested. After an Error it calls `recover`
    /// and pauses briefly.
    void run_loop(const std::stop_token& stop, const std::function<void()>& step,
                  const std::function<void(const Error&)>& recover) const;

private:
    struct ActiveRequest;
    [[nodiscard]] std::vector<Result> collect();

    Options options_;
    std::shared_ptr<void> multi_;
    std::list<ActiveRequest> active_requests_;
    std::vector<Result> unsendable_;
};

/// Returns how long to wait before retrying a message that has failed this many times.
[[nodiscard]] Duration backoff_after(int failures);

}  // namespace htcgrid::seg
