#include "server/personal/state_files.hpp"

#include <array>

#include "libhtcgrid/base/host.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/config/log.hpp"
#include "libhtcgrid/json/json.hpp"
#include "libhtcgrid/json/messages.hpp"

namespace htcgrid::server {
namespace {

template <class Integer>
std::optional<Integer> read_number(const fs::path& file) {
    return to_integer<Integer>(trim(try_read_file(file).value_or("")));
}

fs::path port_file(const Home& home, ListenerKind listener) {
    constexpr std::array names{"port", "https-port", "gram-port", "page-port"};
    return home.run() / names.at(static_cast<std::size_t>(listener));
}

}  // namespace

ResourceSet read_offered(const Home& home) {
    return {.cores = read_number<int>(home.run() / "slots").value_or(static_cast<int>(granted_cpus().size())),
            .named = Amounts{try_read_file(home.run() / "resources").value_or("")}};
}

void write_offered_amounts(const Home& home, const Amounts& amounts) {
    replace_file(home.run() / "resources", std::string{amounts});
}

void write_slots(const Home& home, int slots) {
    replace_file(home.run() / "slots", std::to_string(slots));
}

std::optional<std::uint16_t> read_port(const Home& home, ListenerKind listener) {
    return read_number<std::uint16_t>(port_file(home, listener));
}

void write_port(const Home& home, ListenerKind listener, std::uint16_t port) {
    if (read_port(home, listener) != port) replace_file(port_file(home, listener), std::to_string(port));
}

std::string GridConfig::text() const {
    const auto text_of = [](std::optional<std::uint16_t> port) { return port ? std::to_string(*port) : ""; };
    return fmt::format("{}{}{}\n{}", text_of(https_port), gram_port ? " " : "", text_of(gram_port),
                       security.native());
}

std::optional<GridConfig> read_grid_config(const Home& home) {
    const auto text = try_read_file(home.run() / "grid");
    if (!text) return std::nullopt;
    const std::size_t end = text->find('\n');
    const std::vector<std::string_view> ports = split(std::string_view{*text}.substr(0, end), ' ');
    return GridConfig{text->substr(end + 1), to_integer<std::uint16_t>(ports.front()),
                      ports.size() > 1 ? to_integer<std::uint16_t>(ports.back()) : std::nullopt};
}

void write_grid_config(const Home& home, const std::optional<GridConfig>& config) {
    const fs::path file = home.run() / "grid";
    if (config && try_read_file(file) == config->text()) return;
    config ? replace_file(file, config->text()) : static_cast<void>(::unlink(file.c_str()));
    ::unlink(home.grid_exports().c_str());
}

std::optional<Error> read_failure(const Home& home) {
    const auto text = try_read_file(home.run() / "failure");
    if (!text) return std::nullopt;
    const auto failure = api::parse_reply<api::Failure>(*text);
    return Error{failure.kind, failure.error};
}

void write_failure(const Home& home, const Error& error) noexcept {
    try {
        replace_file(home.run() / "failure", api::to_json(api::Failure::of(error)));
    } catch (const Error& further) {
        log::warn("{}", further.what());
    }
}

void clear_failure(const Home& home) {
    ::unlink((home.run() / "failure").c_str());
}

}  // namespace htcgrid::server
