// Answers the requests that are sent to a job's contact.
#include <fmt/core.h>

#include "gram_adapter/gram5/call.hpp"
#include "gram_adapter/gram5/states.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/store/actions.hpp"
#include "libhtcgrid/store/ledger.hpp"

namespace htcgrid::gram5 {
namespace {

enum class Signal : std::uint8_t {
    cancel = 1,
    suspend,
    resume,
    priority,
    commit_request,
    commit_extend,
    stdio_update,
    stdio_size,
    stop_manager,
    commit_end,
};

/// `failure` is the error of this request, and `job_failure` is that of the job.
BodyWriter status_body(int state, Code failure, Code job_failure) {
    BodyWriter body;
    body.number("status", state)
        .number("failure-code", static_cast<int>(failure))
        .number("job-failure-code", static_cast<int>(job_failure));
    return add_versions(body);
}

/// The reply has no exit code. With one, `globusrun -status` prints a second line, and scripts wait for
/// exactly DONE.
Reply status_reply(const GramStatus& status) {
    return {frame_reply(status_body(static_cast<int>(status.state), Code::none, status.failure).finish())};
}

class Query {
public:
    explicit Query(const Call& call)
        : call_{call}, job_{call.job_at(call.request.message.target, Code::unknown_job)} {}

    Reply answer() {
        std::string_view words = call_.body.query;
        const std::string_view verb = take_word(words);
        if (verb == "cancel") return cancel();
        if (verb == "renew") return renew();
        if (verb == "signal") return signal(words);
        if (verb == "register") {
            subscribe(words);
        } else if (verb == "unregister") {
            if (!store::unsubscribe(call_.connection(), job_.id, printable(words)))
                throw GramError{Code::unknown_callback,
                                fmt::format("{} is not being called back", quote(words))};
        } else if (verb != "status") {
            throw GramError{Code::bad_query, fmt::format("a job cannot be asked {}", quote(verb))};
        }
        return status_reply(current_status());
    }

private:
    [[nodiscard]] GramStatus current_status() const {
        const Progress progress = store::read_progress(call_.connection(), {&job_, 1}).front();
        return status_at(progress.milestones.back(), job_, progress);
    }

    /// globus-job-clean gives up if this fails, even for a job that has ended.
    Reply cancel() {
        if (!job_.job)
            call_.database.change(
                [&](store::Ledger& ledger) { store::remove_forwarded_streams(ledger, job_.id); });
        const GramStatus before = current_status();
        if (before.state == State::done || before.state == State::failed) return status_reply(before);
        store::cancel(call_.database, job_);
        return status_reply({State::failed, Code::cancelled});
    }

    Reply renew() {
        if (call_.request.delegated) {
            const store::SealedProxy proxy = call_.delegated_proxy(job_.owner);
            call_.database.change(
                [&](store::Ledger& ledger) { store::set_own_credential(ledger, job_, proxy); });
        }
        return {status_reply(current_status()).bytes, !call_.request.delegated};
    }

    void subscribe(std::string_view words) {
        const auto states = to_integer<unsigned>(take_word(words));
        if (!states) throw GramError{Code::bad_query, "register takes a mask and a URL"};
        const store::Consumer consumer = call_.consumer(std::string{words}, *states, job_.key);
        call_.database.change([&](store::Ledger& ledger) {
            store::unsubscribe(ledger.connection(), job_.id, consumer.url);
            static_cast<void>(store::subscribe(ledger, job_, consumer, std::nullopt));
        });
    }

    Reply signal(std::string_view words) {
        const std::string_view number = take_word(words);
        switch (Signal{to_integer<std::uint8_t>(number).value_or(0)}) {
            case Signal::cancel: return cancel();
            case Signal::suspend: change_if(State::pending, Action::hold); break;
            case Signal::resume: change_if(State::suspended, Action::release); break;
            case Signal::priority: throw GramError{Code::unimplemented, "a job's priority cannot be changed"};
            case Signal::commit_request: commit(); break;
            case Signal::commit_extend: extend(words); break;
            case Signal::stdio_update: redirect(words); break;
            case Signal::stdio_size: check_sizes(words); break;
            case Signal::stop_manager:  // A job has no process of ours, and nothing waits for its last
                                        // commit.
            case Signal::commit_end: break;
            default:
                throw GramError{Code::unknown_signal, fmt::format("there is no signal {}", quote(number))};
        }
        return status_reply(current_status());
    }

    void change_if(State wanted, Action action) {
        if (!job_.job || current_status().state != wanted)
            throw GramError{Code::wrong_state,
                            "only a pending job can be suspended, and only a suspended one resumed"};
        store::act(call_.database, job_.owner, {*job_.job}, action);
    }

    void commit() {
        if (job_.awaits_commit && !store::commit(call_.database, job_))
            throw GramError{Code::commit_timed_out, "the commit has come too late"};
        job_.awaits_commit = false;
    }

    void extend(std::string_view words) {
        const auto seconds = to_integer<int>(words);
        if (!seconds || *seconds < 0)
            throw GramError{Code::bad_query, "a commit is put off by a number of seconds"};
        store::postpone_commit(call_.connection(), job_.id, std::chrono::seconds{*seconds});
    }

    void redirect(std::string_view text) {
        const auto attributes =
            gram::rsl::evaluate(gram::rsl::parse(text), call_.request_origin(job_.owner, job_.key));
        attributes.check_valid_for(gram::rsl::Purpose::stdio_update);
        const auto forwarded = call_.forwarded_streams_for(gram::rsl::read_live_streams(attributes));
        call_.database.change([&](store::Ledger& ledger) { send_streams(ledger, job_, forwarded); });
    }

    /// A negative size means that the stream is not to be checked.
    void check_sizes(std::string_view words) const {
        for (const Stream stream : {Stream::out, Stream::err}) {
            const auto expected_size = to_integer<std::int64_t>(take_word(words));
            if (!expected_size)
                throw GramError{Code::bad_query, "the signal takes the sizes of stdout and stderr"};
            const std::int64_t size =
                store::stream_size(call_.connection(), job_.job.value_or(JobId{}), stream);
            if (*expected_size >= 0 && *expected_size != size)
                throw GramError{Code::wrong_stdio_size,
                                fmt::format("its {} has {} bytes", name_of(stream), size)};
        }
    }

    const Call& call_;
    store::GridJob job_;
};

}  // namespace

Reply query(const Call& call) {
    return Query{call}.answer();
}

Reply query_refusal(Code code, std::string_view message) {
    const int state = code == Code::unknown_job ? 0 : static_cast<int>(State::failed);
    return {
        frame_reply(status_body(state, code, Code::none).quoted("gt3-failure-message", message).finish())};
}

}  // namespace htcgrid::gram5
