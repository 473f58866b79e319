#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <set>
#include <thread>

#include "gram_adapter/condor/errands.hpp"
#include "gram_adapter/condor/lines.hpp"

namespace htcgrid::condor {

/// Carries out HTCondor's requests in the background. A failed submission holds its job, and so do five
/// failed questions, so a gateway that is away is waited for, or is said to have no news.
class Broker {
public:
    /// Gets each result line, on any thread.
    using Report = std::function<void(Words)>;

    explicit Broker(Report report);

    // `request` is HTCondor's number for it.
    void ping(const std::string& request);
    void submit(const std::string& request, const std::string& ad);
    void status(const std::string& request, const std::string& id);
    void cancel(const std::string& request, const std::string& id);

private:
    /// Reads the settings when they are first needed, and again after any failure.
    class Desk;

    struct Question {
        std::string request;
        RemoteId id;
    };

    using Work = std::function<void(Desk&)>;

    template <class Item>
    class Queue {
    public:
        void push(Item item);
        /// Waits for one. Empty only on a stop.
        std::vector<Item> take(const std::stop_token& stop, std::size_t most,
                               std::chrono::milliseconds gathering = {});

    private:
        std::mutex mutex_;
        std::condition_variable_any has_items_;
        std::deque<Item> items_;
    };

    void answer_all(Desk& desk, const std::vector<Question>& questions);
    void conclude(const Question& question);
    void answer(const Question& question, const Outcome& outcome);
    void answer_failure(const Question& question, const Error& error);

    Report report_;
    Queue<Work> work_;
    Queue<Work> conclusions_;
    Queue<Question> questions_;
    std::mutex mutex_;
    std::set<JobId> running_;     ///< As HTCondor was last told.
    std::set<JobId> concluding_;  ///< Their files are on the way.
    std::vector<std::jthread> threads_;
};

}  // namespace htcgrid::condor
