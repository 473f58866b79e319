#include "launcher/node/addition_forwarder.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid::node {
namespace {

/// Anybody on the node can connect, so clients that have shown no token are few and get little memory.
constexpr int most_unproven_clients = 256;
constexpr std::size_t longest_token_message = 256;

/// This bounds the memory that one job can take in the launcher.
constexpr int most_clients_of_job = 8;

constexpr std::string_view wrong_token =
    R"({"kind":"forbidden","error":"HTCGRID_JOB_CREDENTIAL is not that of this job"})";

}  // namespace

AdditionForwarder::AdditionForwarder(std::string socket, std::function<void()> on_request,
                                     std::function<void()> on_wait)
    : socket_{std::move(socket)},
      secret_{random_token()},
      on_request_{std::move(on_request)},
      on_wait_{std::move(on_wait)} {}

std::string AdditionForwarder::token_for(std::string_view job) const {
    return keyed_digest(secret_, job);
}

std::string AdditionForwarder::credential_for(JobId job) const {
    return socket_.empty() ? "" : socket_ + ":" + token_for(std::to_string(static_cast<std::int64_t>(job)));
}

void AdditionForwarder::accept(const std::shared_ptr<net::Channel>& channel) {
    const auto is_unproven = [](const auto& entry) { return !entry.second.job; };
    if (std::ranges::count_if(clients_, is_unproven) >= most_unproven_clients)
        disconnect(std::ranges::find_if(clients_, is_unproven)->first);
    const ClientId id = ++last_id_;
    clients_[id] = {channel};
    channel->set_message_limit(longest_token_message);
    channel->start({.on_message = [this, id](std::string_view message) { receive(id, message); },
                    .on_close = [this, id](const std::string&) { disconnect(id); }});
}

void AdditionForwarder::receive(ClientId id, std::string_view message) {
    Client& client = clients_.at(id);
    if (!client.job) {
        const std::vector<std::string_view> words = split(message, ' ');
        // The digests are compared, so that the time this takes says nothing about the token.
        if ((words.size() != 2 && words.size() != 4) || sha256(words[1]) != sha256(token_for(words[0])))
            return answer(id, wrong_token);
        const JobId job{to_integer<std::int64_t>(words[0]).value_or(0)};
        const bool waits = words.size() == 4;
        const auto is_alike = [&](const Client& other) {
            return other.job == job && other.waiting_task.has_value() == waits;
        };
        if (std::ranges::count_if(clients_ | std::views::values, is_alike) >=
            (waits ? limits::slots : most_clients_of_job))
            return answer(id, "");
        client.job = job;
        if (waits) {
            client.waiting_task = {to_integer<TaskIndex>(words[2]).value_or(-1),
                                   to_integer<int>(words[3]).value_or(0)};
            client.has_asked = true;
            return on_wait_();
        }
        client.channel->set_message_limit(limits::own_addition_bytes);
        return;
    }
    if (std::exchange(client.has_asked, true)) return disconnect(id);
    wire::Addition& addition = requests_.emplace_back(id, wire::Addition{}).second;
    addition.set_job(static_cast<std::int64_t>(*client.job));
    addition.set_request(std::string{message});
    on_request_();
}

void AdditionForwarder::answer(ClientId id, std::string_view message) {
    const auto entry = clients_.extract(id);
    if (!entry) return;
    entry.mapped().channel->send(message);
    entry.mapped().channel->finish();
}

void AdditionForwarder::disconnect(ClientId id) {
    const auto entry = clients_.extract(id);
    if (entry) entry.mapped().channel->close();
    if (entry && entry.mapped().waiting_task) return on_wait_();
    const auto unsent = requests_.begin() + (is_in_flight_ ? 1 : 0);
    requests_.erase(std::remove_if(unsent, requests_.end(), [&](const auto& one) { return one.first == id; }),
                    requests_.end());
}

bool AdditionForwarder::is_waiting(const AttemptKey& attempt) const {
    return std::ranges::any_of(clients_ | std::views::values, [&](const Client& client) {
        const std::optional<AddingTask>& task = client.waiting_task;
        return task && client.job == attempt.job && task->index == attempt.index &&
               task->attempt == attempt.number;
    });
}

std::optional<wire::Addition> AdditionForwarder::next_request() {
    if (requests_.empty() || std::exchange(is_in_flight_, true)) return std::nullopt;
    return requests_.front().second;
}

void AdditionForwarder::receive(const wire::AdditionReply& reply) {
    if (!std::exchange(is_in_flight_, false)) return;
    answer(requests_.front().first, reply.answer());
    requests_.pop_front();
}

}  // namespace htcgrid::node
