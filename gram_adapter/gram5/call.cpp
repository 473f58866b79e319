#include "gram_adapter/gram5/call.hpp"

#include "gram_adapter/gram5/states.hpp"
#include "libhtcgrid/auth/issue.hpp"
#include "libhtcgrid/auth/trust.hpp"
#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/program.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/url.hpp"

namespace htcgrid::gram5 {
namespace {

/// A job contact must lead back to the gateway by the host name that this client uses.
Address own_address(const Call& call) {
    const std::string& named = call.request.message.host;
    const bool is_usable = is_host_name(named) && named.find(':') == std::string::npos;
    return {is_usable ? named : call.context.common.settings->grid.host_name, call.context.port};
}

Url client_url(const std::string& url) {
    try {
        Url parsed = parse_url(url);
        if (parsed.scheme == "https" && std::ssize(url) <= limits::path_bytes && printable(url) == url)
            return parsed;
    } catch (const Error&) {  // NOLINT(*-empty-catch): refused below
    }
    throw GramError{Code::bad_callback,
                    fmt::format("a client is called at an https URL, and not at {}", quote(url))};
}

}  // namespace

std::optional<std::string> key_in(std::string_view contact) {
    constexpr std::size_t key_size = 36;
    for (const std::string_view segment : split(contact, '/')) {
        if (segment.size() == key_size &&
            segment.find_first_not_of("0123456789abcdef-") == std::string_view::npos)
            return std::string{segment};
    }
    return std::nullopt;
}

/// A client expects a job's server to be its own user, unless the contact ends with another name.
std::string Call::contact_of(const std::string& key) const {
    const Address address = own_address(*this);
    const auth::Certificate& own = context.host_certificate;
    return fmt::format("https://{}/{}/:{}", to_string(address), key,
                       auth::is_for_host(own, address.host) && !parse_ip(address.host)
                           ? "host@" + address.host
                           : auth::subject_of(own));
}

store::GridJob Call::job_at(std::string_view contact, Code otherwise) const {
    try {
        return store::find_grid_job(connection(), client.caller, key_in(contact).value_or(""),
                                    store::GridProtocol::gram5);
    } catch (const Error& error) {
        if (error.kind() != ErrorKind::not_found) throw;
        throw GramError{otherwise, fmt::format("you have no job at {}", quote(contact))};
    }
}

gram::rsl::RequestOrigin Call::request_origin(const std::string& account, const std::string& key) const {
    gram::rsl::RequestOrigin origin{.account = context.common.account(account),
                                    .job_id = key,
                                    .contact = contact_of(key),
                                    .subject = client.caller.subject,
                                    .gatekeeper = own_address(*this),
                                    .gatekeeper_subject = auth::subject_of(context.host_certificate)};
    origin.base = origin.account.home;
    if (const std::string url = body.field("callback-url"); !url.empty())
        origin.client_host = client_url(url).address.host;
    return origin;
}

/// A client listens on all its addresses, and often calls itself by a name that the gateway cannot reach.
std::string Call::peer_for(const std::string& url) const {
    const Address named = client_url(url).address;
    const std::vector<Network> others = context.common.settings->grid.callbacks;
    const auto allowed =
        others.empty() ? std::nullopt : choose_callback(resolve_host(named.host), client.address, others);
    return to_string(Address{to_string(allowed.value_or(client.address)), named.port});
}

store::Consumer Call::consumer(const std::string& url, unsigned states, const std::string& key) const {
    return {.url = url, .peer = peer_for(url), .context = contact_of(key), .wanted = milestones_in(states)};
}

store::SealedProxy Call::delegated_proxy(const std::optional<std::string>& account) const {
    if (!request.delegated) throw GramError{Code::no_proxy, "the client has delegated no proxy"};
    auth::Credential proxy = *request.delegated;
    if (proxy.chain.size() == 1)
        proxy.chain.insert(proxy.chain.end(), client.chain.begin(), client.chain.end());
    try {
        const std::string subject = auth::verify_chain(proxy.chain, context.common.ca_directory).subject;
        if (subject != client.caller.subject || !auth::proxy_rights(proxy.chain.front()) ||
            !auth::is_for_key(proxy.chain.front(), proxy.key))
            refuse("it is not a proxy of yours for the key that was offered");
        if (account) {
            // Globus delegates only from a proxy that has an RSA key and was signed by one, which takes two.
            const auth::Key key = context.keys->key_for(subject, *account);
            proxy = auth::issue_proxy(auth::issue_proxy(proxy, key), key);
            // This throws if the chain allows no further proxy.
            static_cast<void>(auth::verify_chain(proxy.chain, context.common.ca_directory));
        }
        return {subject, seal(context.common.sealing_secret, auth::to_pem(proxy)),
                auth::expiry_of(proxy.chain)};
    } catch (const Error& error) {
        throw GramError{Code::delegation_failed, fmt::format("the delegation is refused: {}", error.what())};
    }
}

std::vector<store::ForwardedStream> Call::forwarded_streams_for(
    const std::vector<gram::rsl::LiveStream>& streams) const {
    if (std::ssize(streams) > limits::live_streams) {
        throw GramError{Code::bad_stdout,
                        fmt::format("the limit is {} streams that go to the client", limits::live_streams)};
    }
    std::vector<store::ForwardedStream> forwarded;
    forwarded.reserve(streams.size());
    for (const auto& [stream, url] : streams)
        forwarded.push_back({.stream = stream, .url = url, .peer = peer_for(url)});
    return forwarded;
}

void send_streams(store::Ledger& ledger, const store::GridJob& job,
                  std::vector<store::ForwardedStream> forwarded) {
    if (forwarded.empty() || !job.job) return;
    store::remove_forwarded_streams(ledger, job.id);
    for (store::ForwardedStream& stream : forwarded) {
        stream.source = *job.job;
        store::add_forwarded_stream(ledger, job.id, stream);
    }
}

BodyWriter& add_versions(BodyWriter& body) {
    return body.quoted("version", fmt::format("htcgrid {}", version())).quoted("toolkit-version", "6.2");
}

}  // namespace htcgrid::gram5
