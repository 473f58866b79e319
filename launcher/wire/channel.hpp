// Framed messages over TLS or a socket pair. Everything here runs on its loop's thread.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "launcher/wire/loop.hpp"
#include "libhtcgrid/base/fd.hpp"
#include "libhtcgrid/config/ticket.hpp"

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
    /// How many bytes are queued behind the current write.
    [[nodiscard]] virtual std::int64_t unsent_bytes() const = 0;
    virtual void set_message_limit(std::size_t bytes) = 0;
    /// Closes the connection. No handler is called after this.
    virtual void close() = 0;
    /// This is like `close`, but first writes out the messages that are queued.
    virtual void finish() = 0;
};

[[nodiscard]] std::shared_ptr<Channel> local_channel(EventLoop& loop, Fd socket);

/// Listens on a Unix socket in the abstract namespace, which needs no file and no clean-up.
class LocalListener {
public:
    using OnAccept = std::function<void(const std::shared_ptr<Channel>& channel)>;

    LocalListener(EventLoop& loop, const std::string& name, OnAccept on_accept);
    LocalListener(const LocalListener&) = delete;
    LocalListener& operator=(const LocalListener&) = delete;
    ~LocalListener();

private:
    class Impl;
    std::unique_ptr<Impl> impl_;
};

/// Makes a TLS connection that trusts only `certificate`, which is PEM.
[[nodiscard]] std::shared_ptr<Channel> connect_tls(EventLoop& loop, const Address& address,
                                                   const std::string& certificate);

/// A certificate and its private key, both in PEM.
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
    class Impl;
    std::unique_ptr<Impl> impl_;
};

}  // namespace htcgrid::net
