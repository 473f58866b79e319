// Handles the submission of new jobs, and restarts.
#include "gram_adapter/gram5/call.hpp"
#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/host.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/store/ledger.hpp"

namespace htcgrid::gram5 {
namespace {

namespace rsl = gram::rsl;

/// The record of a helper job is kept for at least this long.
constexpr std::chrono::days helper_job_lifetime{1};

Reply acceptance_reply(const Call& call, const store::GridJob& job) {
    BodyWriter body;
    body.number("status", static_cast<int>(job.awaits_commit ? Code::awaiting_commit : Code::none))
        .plain("job-manager-url", call.contact_of(job.key));
    return {frame_reply(add_versions(body).finish())};
}

std::optional<store::Consumer> callback_consumer_of(const Call& call, const std::string& key) {
    const std::string url = call.body.field("callback-url");
    if (url.empty()) return std::nullopt;
    return call.consumer(url, to_integer<unsigned>(call.body.field("job-state-mask")).value_or(0), key);
}

void register_callback(store::Ledger& ledger, const store::GridJob& job,
                       const std::optional<store::Consumer>& consumer) {
    if (!consumer) return;
    store::unsubscribe(ledger.connection(), job.id, consumer->url);
    static_cast<void>(store::subscribe(ledger, job, *consumer, std::nullopt));
}

/// There is no job manager to start again, so a restart only attaches the new client to the job.
Reply restart(const Call& call, const rsl::Attributes& attributes) {
    const std::string contact = attributes.word("restart");
    if (!contact.starts_with("https://"))
        attributes.refuse("restart", Code::bad_restart, "takes a job's contact");
    attributes.check_valid_for(rsl::Purpose::restart);
    const store::GridJob job = call.job_at(contact, Code::nothing_to_restart);
    const auto forwarded = call.forwarded_streams_for(rsl::read_live_streams(attributes));
    const auto consumer = callback_consumer_of(call, job.key);
    const store::SealedProxy proxy = call.delegated_proxy(job.owner);
    call.database.change([&](store::Ledger& ledger) {
        store::set_own_credential(ledger, job, proxy);
        send_streams(ledger, job, forwarded);
        register_callback(ledger, job, consumer);
    });
    return acceptance_reply(call, job);
}

/// Refuses a job that could never run, with a message in RSL's terms.
void check_fits(const Call& call, const std::string& owner, const JobDescription& job) {
    try {
        static_cast<void>(store::admit_job(call.connection(), owner, job));
    } catch (const FitError& fit_error) {
        const Error error =
            gram::with_own_remedy(fit_error, {"host_count", "max_memory and min_memory", "max_wall_time"});
        throw GramError{fit_error.obstacle() == Obstacle::site ? Code::invalid_queue : Code::no_resources,
                        error.what()};
    } catch (const Error& error) {
        if (error.kind() != ErrorKind::invalid && error.kind() != ErrorKind::too_large) throw;
        throw GramError{Code::no_resources, error.what()};
    }
}

void add_environment(JobDescription& job, const Call& call, const rsl::RequestOrigin& origin) {
    job.environment.insert({{"X509_CERT_DIR", call.context.common.ca_directory},
                            {"GLOBUS_LOCATION", origin.account.location},
                            {"GLOBUS_GRAM_JOB_CONTACT", origin.contact}});
}

Reply store_job(const Call& call, const store::GridSubmission& submission, const store::SealedProxy& proxy,
                const std::function<void(store::Ledger&, const store::GridJob&)>& add_forwarded_streams) {
    const auto consumer = callback_consumer_of(call, submission.job.key);
    const auto job = store::submit_grid_job(call.database, submission,
                                            [&](store::Ledger& ledger, const store::GridJob& added) {
                                                ledger.flush();
                                                store::set_own_credential(ledger, added, proxy);
                                                add_forwarded_streams(ledger, added);
                                                register_callback(ledger, added, consumer);
                                            });
    return acceptance_reply(call, job.value_or(store::GridJob{}));
}

}  // namespace

Reply submit(const Call& call, const std::string& account) {
    const std::string text = call.body.field("rsl");
    if (trim(text).empty()) throw GramError{Code::empty_rsl, "the request holds no RSL"};
    store::GridSubmission submission{
        .caller = gram::choose_account(call.client.caller, account, "the username"),
        .job = {.key = random_uuid(), .description = printable(text)},
        .submit_settings = call.context.common.submit_settings(),
        .protocol = store::GridProtocol::gram5};
    const rsl::RequestOrigin origin = call.request_origin(submission.caller.account(), submission.job.key);
    const rsl::Attributes attributes = rsl::evaluate(rsl::parse(text), origin);
    if (attributes.has("restart")) return restart(call, attributes);

    if (const auto forwarded = emulate_helper_job(call, attributes)) {
        const store::SealedProxy proxy = call.delegated_proxy(std::nullopt);
        submission.ends_at = std::max<Timestamp>(proxy.expiry, time_now() + helper_job_lifetime);
        return store_job(call, submission, proxy, [&](store::Ledger& ledger, const store::GridJob& job) {
            for (const store::ForwardedStream& stream : *forwarded)
                store::add_forwarded_stream(ledger, job.id, stream);
        });
    }
    const rsl::Job requested = rsl::read_job(attributes, origin);
    JobDescription& description = submission.job.job.emplace(requested.description);
    add_environment(description, call, origin);
    check_fits(call, submission.caller.account(), description);
    if (requested.is_dry_run)
        throw GramError{Code::dry_run_passed, "it is a dry run, and would have been accepted"};
    if (requested.commit_timeout) {
        description.hold = submission.awaits_commit = true;
        submission.ends_at = time_now() + *requested.commit_timeout;
    }
    const auto forwarded = call.forwarded_streams_for(requested.live);
    return store_job(
        call, submission, call.delegated_proxy(submission.caller.account()),
        [&](store::Ledger& ledger, const store::GridJob& job) { send_streams(ledger, job, forwarded); });
}

}  // namespace htcgrid::gram5
