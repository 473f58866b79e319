#include "gram_adapter/condor/broker.hpp"

#include "gram_adapter/condor/classad.hpp"
#include "libhtcgrid/model/fail.hpp"
#include "libhtcgrid/model/limits.hpp"
#include "libhtcgrid/model/text.hpp"
#include "libhtcgrid/system/crypto.hpp"

namespace htcgrid::condor {
namespace {

using namespace std::chrono_literals;

constexpr int threads_per_queue = 3;
/// HTCondor gives a request 300 seconds, and one try at a gateway that is away can take 60.
constexpr auto outage_patience = 220s;
/// HTCondor asks about its jobs one by one, in bursts.
constexpr auto gathering_time = 20ms;

Words result(const std::string& request, const std::optional<Error>& failure, const Words& more = {}) {
    Words words{request, failure ? "1" : "0", failure ? "htcgrid: " + printable(failure->what()) : ""};
    words.insert(words.end(), more.begin(), more.end());
    return words;
}

Error not_ours(const std::string& id) {
    return {ErrorKind::invalid, quote(id) + " is no id of htcgrid's"};
}

}  // namespace

class Broker::Desk {
public:
    using Errand = std::function<void(Errands&)>;

    std::optional<Error> attempt(const Errand& errand) {
        try {
            if (!errands_) errands_.emplace(read_gahp_settings());
            errand(*errands_);
            return std::nullopt;
        } catch (const Error& error) {
            errands_.reset();
            return error;
        } catch (const std::exception& error) {
            return Error{ErrorKind::invalid, error.what()};
        }
    }

    std::optional<Error> persist(Clock::time_point asked, const Errand& errand) {
        for (;; std::this_thread::sleep_for(500ms)) {
            auto failure = attempt(errand);
            if (!failure || failure->kind() != ErrorKind::unavailable ||
                Clock::now() > asked + outage_patience)
                return failure;
        }
    }

private:
    std::optional<Errands> errands_;
};

template <class Item>
void Broker::Queue<Item>::push(Item item) {
    const std::scoped_lock lock{mutex_};
    items_.push_back(std::move(item));
    has_items_.notify_one();
}

template <class Item>
std::vector<Item> Broker::Queue<Item>::take(const std::stop_token& stop, std::size_t most,
                                            std::chrono::milliseconds gathering) {
    std::unique_lock lock{mutex_};
    std::vector<Item> taken;
    if (!has_items_.wait(lock, stop, [&] { return !items_.empty(); })) return taken;
    has_items_.wait_for(lock, stop, gathering, [&] { return items_.size() >= most; });
    for (; !items_.empty() && taken.size() < most; items_.pop_front())
        taken.push_back(std::move(items_.front()));
    return taken;
}

Broker::Broker(Report report) : report_{std::move(report)} {
    for (int i = 0; i < 2 * threads_per_queue; ++i) {
        threads_.emplace_back(
            [&queue = i < threads_per_queue ? work_ : conclusions_](const std::stop_token& stop) {
                for (Desk desk; !stop.stop_requested();) {
                    for (const Work& work : queue.take(stop, 1)) work(desk);
                }
            });
    }
    threads_.emplace_back([this](const std::stop_token& stop) {
        for (Desk desk; !stop.stop_requested();)
            answer_all(desk, questions_.take(stop, limits::jobs_per_wait, gathering_time));
    });
    threads_.emplace_back([](const std::stop_token& stop) {
        // What it fails at, the next GAHP tries again.
        Desk{}.attempt([&](Errands& errands) { errands.expire([&] { return stop.stop_requested(); }); });
    });
}

void Broker::ping(const std::string& request) {
    conclusions_.push(
        [this, request](Desk& desk) { report_(result(request, desk.attempt(&Errands::ping))); });
}

void Broker::submit(const std::string& request, const std::string& ad) {
    work_.push([this, request, ad, asked = Clock::now(), nameless = random_token()](Desk& desk) {
        std::string id;
        const auto failure = desk.persist(asked, [&](Errands& errands) {
            id = errands
                     .submit(ad, Journal::tag_for(ClassAd{ad}.text("JobDirectory").value_or(nameless)),
                             asked + outage_patience + 1s)
                     .text();
        });
        report_(result(request, failure, {id}));
    });
}

void Broker::cancel(const std::string& request, const std::string& id) {
    const auto known = RemoteId::parse(id);
    if (!known) return report_(result(request, not_ours(id)));
    work_.push([this, request, job = *known, asked = Clock::now()](Desk& desk) {
        report_(result(request, desk.persist(asked, [&](Errands& errands) { errands.cancel(job); })));
    });
}

void Broker::status(const std::string& request, const std::string& id) {
    const auto known = RemoteId::parse(id);
    known ? questions_.push({request, *known}) : report_(result(request, not_ours(id), {"0", "[]"}));
}

void Broker::answer_all(Desk& desk, const std::vector<Question>& questions) {
    if (questions.empty()) return;
    std::vector<RemoteId> ids;
    ids.reserve(questions.size());
    for (const Question& question : questions) ids.push_back(question.id);
    std::map<std::string, TaskState> states;
    const auto failure = desk.attempt([&](Errands& errands) { states = errands.look(ids); });
    for (const Question& question : questions) {
        const auto state = states.find(question.id.text());
        if (failure) {
            answer_failure(question, *failure);
        } else if (state == states.end()) {
            answer(question,
                   held_because(fmt::format("the gateway has no job {} any more", number(question.id.job))));
        } else if (has_ended(state->second)) {
            conclude(question);
        } else {
            answer(question,
                   {state->second == TaskState::running ? JobStatusCode::running : JobStatusCode::idle});
        }
    }
}

void Broker::conclude(const Question& question) {
    if (std::unique_lock lock{mutex_}; !concluding_.insert(question.id.job).second) {
        lock.unlock();
        return answer(question, {JobStatusCode::running});
    }
    conclusions_.push([this, question](Desk& desk) {
        Outcome outcome;
        const auto failure = desk.attempt([&](Errands& errands) { outcome = errands.conclude(question.id); });
        {
            const std::scoped_lock lock{mutex_};
            concluding_.erase(question.id.job);
        }
        failure ? answer_failure(question, *failure) : answer(question, outcome);
    });
}

void Broker::answer(const Question& question, const Outcome& outcome) {
    const std::scoped_lock lock{mutex_};
    running_.erase(question.id.job);
    if (outcome.status == JobStatusCode::running) running_.insert(question.id.job);
    report_(result(question.request, std::nullopt,
                   {std::to_string(static_cast<int>(outcome.status)), outcome.ad}));
}

void Broker::answer_failure(const Question& question, const Error& error) {
    if (error.kind() != ErrorKind::unavailable) return report_(result(question.request, error, {"0", "[]"}));
    std::unique_lock lock{mutex_};
    const bool was_running = running_.contains(question.id.job);
    lock.unlock();
    answer(question, {was_running ? JobStatusCode::running : JobStatusCode::idle});
}

}  // namespace htcgrid::condor
