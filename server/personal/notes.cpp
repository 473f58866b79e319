#include "server/personal/notes.hpp"

#include "libhtcgrid/api/json.hpp"
#include "libhtcgrid/api/messages.hpp"
#include "libhtcgrid/config/log.hpp"
#include "libhtcgrid/model/text.hpp"
#include "libhtcgrid/system/host.hpp"

namespace htcgrid::server {
namespace {

template <class Integer>
std::optional<Integer> read_number(const fs::path& file) {
    return to_integer<Integer>(trim(try_read_file(file).value_or("")));
}

}  // namespace

int read_slots(const Home& home) {
    return read_number<int>(home.run() / "slots").value_or(static_cast<int>(granted_cpus().size()));
}

void write_slots(const Home& home, int slots) {
    replace_file(home.run() / "slots", std::to_string(slots));
}

std::optional<std::uint16_t> read_port(const Home& home) {
    return read_number<std::uint16_t>(home.run() / "port");
}

void write_port(const Home& home, std::uint16_t port) {
    if (read_port(home) != port) replace_file(home.run() / "port", std::to_string(port));
}

fs::path identity_file(const Home& home) {
    return home.run() / "dispatcher.pem";
}

std::optional<Error> read_failure(const Home& home) {
    const auto text = try_read_file(home.run() / "failure");
    if (!text) return std::nullopt;
    const auto failure = api::parse_reply<api::Failure>(*text);
    return Error{failure.kind, failure.error};
}

void write_failure(const Home& home, const Error& error) noexcept {
    try {
        replace_file(home.run() / "failure", api::to_json(api::Failure{error.kind(), error.what()}));
    } catch (const Error& further) {
        log::warn("{}", further.what());
    }
}

void clear_failure(const Home& home) {
    ::unlink((home.run() / "failure").c_str());
}

}  // namespace htcgrid::server
