// globus-url-copy cannot delete, so this speaks GridFTP's control channel: FTP, with TLS records carried
// in base64 as RFC 2228 has it.
//
//   AUTH GSSAPI       334
//   ADAT records      335 ADAT=records     until the handshake ends; then the byte '0': no delegation
//   ADAT records      235
//   ENC records       632 records          each a command, and its reply
#include <array>

#include <openssl/ssl.h>

#include "launcher/stager/local.hpp"
#include "launcher/stager/transfer.hpp"
#include "libhtcgrid/auth/trust.hpp"
#include "libhtcgrid/auth/user_files.hpp"
#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/url.hpp"

namespace htcgrid::stager {
namespace {

constexpr std::uint16_t usual_port = 2811;
constexpr int timeout_seconds = 120;

class ControlChannel {
public:
    explicit ControlChannel(const Address& server) : socket_{connect_to(server, timeout_seconds)} {
        const auto files = auth::find_user_credential();
        const auto ca_directory = auth::find_ca_directory();
        if (!files || !ca_directory) refuse("gsiftp needs a proxy and a CA directory");
        const auth::Credential own = auth::load_credential(files->certificate, files->key);
        expect("220", read_reply());
        expect("334", exchange("AUTH GSSAPI"));
        handshake(own);
        check_server(server.host, own, *ca_directory);
        SSL_write(tls_.get(), "0", 1);
        expect("235", exchange("ADAT " + take_records()));
        expect("331", command("USER :globus-mapping:"));
        expect("230", command("PASS dummy"));
    }

    /// Sends an encrypted command, and returns the decrypted reply.
    std::string command(const std::string& line) {
        const std::string text = line + "\r\n";
        SSL_write(tls_.get(), text.data(), static_cast<int>(text.size()));
        const std::string sealed = exchange("ENC " + take_records());
        if (!sealed.starts_with("63")) refuse("the server says: {}", printable(trim(sealed)));
        for (const std::string_view piece : split(trim(sealed), '\n'))
            give_records(piece.substr(std::min<std::size_t>(4, piece.size())));
        std::string reply;
        std::array<char, 4096> buffer{};
        for (std::size_t size = 0; SSL_read_ex(tls_.get(), buffer.data(), buffer.size(), &size) == 1;)
            reply.append(buffer.data(), size);
        return reply;
    }

    static void expect(std::string_view code, const std::string& reply) {
        if (!reply.starts_with(code))
            refuse("the server says: {}", printable(replace_all(trim(reply), "\r\n", " ")));
    }

private:
    void handshake(const auth::Credential& own) {
        SSL* const tls = tls_.get();
        // Globus adds steps of its own to TLS 1.3.
        SSL_set_min_proto_version(tls, TLS1_2_VERSION);
        SSL_set_max_proto_version(tls, TLS1_2_VERSION);
        SSL_use_certificate(tls, own.chain.front().get());
        SSL_use_PrivateKey(tls, own.key.get());
        for (std::size_t i = 1; i < own.chain.size(); ++i) SSL_add1_chain_cert(tls, own.chain[i].get());
        SSL_set_bio(tls, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
        for (int result = SSL_connect(tls); result != 1; result = SSL_connect(tls)) {
            if (SSL_get_error(tls, result) != SSL_ERROR_WANT_READ) refuse("the TLS handshake failed");
            const std::string reply = exchange("ADAT " + take_records());
            expect("335 ADAT=", reply);
            give_records(reply.substr(reply.find('=') + 1));
        }
    }

    /// The server must have that host's certificate, or else the user's own.
    void check_server(const std::string& host, const auth::Credential& own,
                      const fs::path& ca_directory) const {
        const auth::Chain chain = auth::peer_chain(tls_.get());
        const std::string subject = auth::verify_chain(chain, ca_directory, auth::Role::server).subject;
        const bool is_host = lower_case(subject).ends_with("/cn=host/" + lower_case(host)) ||
                             (!auth::proxy_rights(chain.front()) && auth::is_for_host(chain.front(), host));
        if (!is_host && subject != auth::verify_chain(own.chain, ca_directory).subject)
            refuse("the server is {}, and not {}", quote(subject), quote(host));
    }

    [[nodiscard]] std::string take_records() const {
        BIO* const out = SSL_get_wbio(tls_.get());
        std::string records(BIO_ctrl_pending(out), '\0');
        BIO_read(out, records.data(), static_cast<int>(records.size()));
        return to_base64(records);
    }

    void give_records(std::string_view text) const {
        const std::string records = from_base64(trim(text)).value_or("");
        BIO_write(SSL_get_rbio(tls_.get()), records.data(), static_cast<int>(records.size()));
    }

    [[nodiscard]] std::string exchange(const std::string& line) const {
        if (!try_write(socket_.get(), line + "\r\n")) refuse("the server has gone: {}", error_text());
        return read_reply();
    }

    /// The last line of a reply has a space after the code, and earlier lines have a hyphen.
    [[nodiscard]] std::string read_reply() const {
        std::string reply;
        std::array<char, 4096> buffer{};
        for (;;) {
            const ssize_t got = ::read(socket_.get(), buffer.data(), buffer.size());
            if (got <= 0 || std::ssize(reply) > mebibyte) refuse("the server gives no answer");
            reply.append(buffer.data(), got);
            if (reply.ends_with('\n') &&
                split(trim(reply), '\n').back().starts_with(reply.substr(0, 3) + " "))
                return reply;
        }
    }

    Fd socket_;
    Owned<SSL_CTX, SSL_CTX_free> context_{SSL_CTX_new(TLS_client_method())};
    Owned<SSL, SSL_free> tls_{SSL_new(context_.get())};
};

}  // namespace

void gridftp_delete(const std::string& url) {
    Url parsed = parse_url(url);
    if (parsed.address.port == 0) parsed.address.port = usual_port;
    const std::string path = percent_decode(parsed.path);
    if (path.find_first_of(std::string_view{"\r\n\0", 3}) != std::string::npos)
        refuse("FTP cannot name such a file");
    if (path.ends_with('/')) refuse_if_contains_home(path);
    ControlChannel channel{parsed.address};
    const std::string reply = channel.command((path.ends_with('/') ? "SITE RDEL " : "DELE ") + path);
    if (reply.find("No such file") == std::string::npos) ControlChannel::expect("2", reply);
}

}  // namespace htcgrid::stager
