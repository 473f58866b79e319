#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <set>
#include <thread>

#include "gram_adapter/condor/gateway_requests.hpp"
#include "gram_adapter/condor/lines.hpp"

namespace htcgrid::condor {

/// Carries out HTCondor's requests in the background. HTCondor holds a job after one failed submission or
/// five failed status queries. So while the gateway is unavailable, a submission is retried, and a status
/// query is answered with the job's last known state.
class Broker {
public:
    /// Receives each result line. It may be called on any thread.
    using ResultHandler = std::function<void(Words)>;

    explicit Broker(ResultHandler on_result);

    // In each of these, `request` is HTCondor's number for the request.
    void ping(const std::string& request);
    void submit(const std::string& request, const std::string& ad);
    void status(const std::string& request, const std::string& id);
    void renew_proxy(const std::string& request, const std::string& id, const std::string& proxy_file);
    void cancel(const std::string& request, const std::string& id);

private:
    /// One thread's connection to the gateway. It reads the settings at first use, and again after any
    /// failure.
    class GatewaySession;

    struct StatusQuery {
        std::string request;
        RemoteId id;
    };

    using Work = std::function<void(GatewaySession&)>;

    template <class Item>
    class BlockingQueue {
    public:
        void push(Item item);
        /// Waits for an item, and then up to `window` for more. The result is empty only after a stop
        /// request.
        std::vector<Item> take(const std::stop_token& stop, std::size_t max_items,
                               std::chrono::milliseconds window = {});

    private:
        std::mutex mutex_;
        std::condition_variable_any has_items_;
        std::deque<Item> items_;
    };

    using JobChange = std::function<void(GatewayRequests&, const RemoteId&)>;
    void change_job(const std::string& request, const std::string& id, const JobChange& change);
    void answer_all(GatewaySession& session, const std::vector<StatusQuery>& queries);
    void collect_result(const StatusQuery& query);
    void answer(const StatusQuery& query, const Outcome& outcome);
    void answer_failure(const StatusQuery& query, const Error& error);

    ResultHandler on_result_;
    BlockingQueue<Work> submit_queue_;  ///< Submissions and cancellations.
    BlockingQueue<Work> result_queue_;  ///< Downloads of output, and pings.
    BlockingQueue<StatusQuery> status_queue_;
    std::mutex mutex_;
    std::set<JobId> running_;     ///< The jobs that were last reported to HTCondor as running.
    std::set<JobId> collecting_;  ///< The jobs whose output files are being downloaded.
    std::vector<std::jthread> threads_;
};

}  // namespace htcgrid::condor
