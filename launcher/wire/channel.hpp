// Framed messages over TLS or a socket pair. Everything here runs on its loop's thread.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "launcher/wire/loop.hpp"
#include "libhtcgrid/config/ticket.hpp"
#include "libhtcgrid/system/fd.hpp"

namespace htcgrid::net {

class Channel {
public:
    struct Handlers {
        std::function<void(std::string_view message)> on_message;
        std::function<void(const std::string& cause)> on_close;
    };

    Channel() = default;
    Channel(const Channel&) = delete;
    Channel& operator=(const Channel&) = delete;
    virtual ~Channel() = default;

    virtual void start(Handlers handlers) = 0;
    /// Nothing leaves before the peer's certificate has been checked.
    virtual void send(std::string_view message) = 0;
    /// Waiting behind what is being written.
    [[nodiscard]] virtual std::int64_t unsent_bytes() const = 0;
    virtual void set_message_limit(std::size_t bytes) = 0;
    /// No handler is called after this.
    virtual void close() = 0;
    /// Likewise, but what has been sent is first written out.
    virtual void finish() = 0;
};

[[nodiscard]] std::shared_ptr<Channel> local_channel(EventLoop& loop, Fd socket);

/// Trusts `certificate`, which is PEM, and nothing else.
[[nodiscard]] std::shared_ptr<Channel> dial(EventLoop& loop, const Address& address,
                                            const std::string& certificate);

/// In PEM.
struct TlsIdentity {
    std::string certificate;
    std::string key;
};

class TlsListener {
public:
    using OnAccept = std::function<void(std::shared_ptr<Channel> channel, const std::string& peer)>;

    /// Throws an Error of kind `conflict` if the address is taken.
    TlsListener(EventLoop& loop, const Address& address, const TlsIdentity& identity, OnAccept on_accept);
    TlsListener(const TlsListener&) = delete;
    TlsListener& operator=(const TlsListener&) = delete;
    ~TlsListener();

    [[nodiscard]] std::uint16_t port() const;

private:
    class Parts;
    std::unique_ptr<Parts> parts_;
};

}  // namespace htcgrid::net
