// Passes the requests of tasks that add to their own job on to the dispatcher. A node may have no other way
// to the gateway, and a task needs no credential of its owner's for this.
//
// A task gets HTCGRID_JOB_CREDENTIAL=SOCKET:TOKEN. SOCKET is this launcher's abstract Unix socket, and TOKEN
// is good only here and for that task's job. The task connects and sends two framed messages, "JOB TOKEN" and
// NewTasks in JSON. It gets one message back, with the JSON that the API would have answered. An empty answer
// means that the job has too many requests here, and that the task should ask again shortly.
//
// A task that waits for other tasks lends its cores through the same socket. It sends "JOB TOKEN INDEX
// ATTEMPT", gets no answer, and has its cores again once it closes the connection.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include <htcgrid/job.hpp>

#include "launcher/wire/channel.hpp"
#include "schemas/attempt_key.hpp"
#include "schemas/launcher.pb.h"

namespace htcgrid::node {

class AdditionForwarder {
public:
    /// `on_request` is called when a request has arrived in full. `on_wait` is called when a task begins or
    /// ceases to wait.
    /// With no socket, tasks get no credential.
    AdditionForwarder(std::string socket, std::function<void()> on_request, std::function<void()> on_wait);

    [[nodiscard]] std::string credential_for(JobId job) const;
    void accept(const std::shared_ptr<net::Channel>& channel);

    /// Returns the request to send now, if there is one. Only one is in flight at a time.
    [[nodiscard]] std::optional<wire::Addition> next_request();
    void receive(const wire::AdditionReply& reply);
    /// Makes the request that is in flight the next one again, for a new connection to a dispatcher.
    void rewind() { is_in_flight_ = false; }

    [[nodiscard]] bool is_waiting(const AttemptKey& attempt) const;

private:
    using ClientId = std::int64_t;

    struct Client {
        std::shared_ptr<net::Channel> channel;
        std::optional<JobId> job{};  ///< It is set once the client has shown that job's token.
        bool has_asked = false;
        std::optional<AddingTask> waiting_task{};
    };

    [[nodiscard]] std::string token_for(std::string_view job) const;
    void receive(ClientId id, std::string_view message);
    void answer(ClientId id, std::string_view message);
    void disconnect(ClientId id);

    std::string socket_;
    std::string secret_;
    std::function<void()> on_request_;
    std::function<void()> on_wait_;
    ClientId last_id_ = 0;
    std::map<ClientId, Client> clients_;
    std::deque<std::pair<ClientId, wire::Addition>> requests_;
    bool is_in_flight_ = false;
};

}  // namespace htcgrid::node
