// Writing LDIF, and what GLUE 1.3 and 2.0 have in common.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "libhtcgrid/model/load.hpp"

namespace htcgrid::info {

class Ldif {
public:
    /// Starts the entry ATTRIBUTE=ID below `parent`, with that attribute, and returns its name.
    std::string start(std::string_view attribute, std::string_view id, std::string_view parent,
                      std::initializer_list<std::string_view> classes);

    Ldif& add(std::string_view attribute, std::string_view value);
    Ldif& add(std::string_view attribute, std::int64_t value) {
        return add(attribute, std::to_string(value));
    }

    /// The text ends with the blank line that a BDII needs before another provider's output.
    [[nodiscard]] std::string text() const { return text_ + "\n"; }

private:
    std::string text_;
};

/// GLUE's value for a limit that is not set, or a time that is not known.
inline constexpr std::int64_t glue_unset = 999'999'999;

template <class Unit>
[[nodiscard]] std::int64_t in_glue_units(std::optional<Duration> time) {
    return time ? std::min<std::int64_t>(std::chrono::floor<Unit>(*time).count(), glue_unset) : glue_unset;
}

/// Monitoring tools read 444444 as "the provider failed", and brokers avoid such a queue.
[[nodiscard]] inline std::int64_t glue_waiting(const Load& load, std::int64_t tasks) {
    return load.is_up ? tasks : 444'444;
}

/// A gateway that is not up is closed, whatever its administrator has said.
[[nodiscard]] inline ServingState serving_state(const Load& load, const QueueLoad& queue) {
    return load.is_up ? queue.serving : ServingState::closed;
}

/// Returns the word that GLUE 1 has for the state.
[[nodiscard]] inline const char* status_word(ServingState state) {
    constexpr std::array words{"Production", "Draining", "Closed"};
    return words.at(static_cast<std::size_t>(state));
}

/// Returns the contact that globusrun takes. The listing must have a port for GRAM5.
[[nodiscard]] std::string gatekeeper_contact(const GatewayListing& listing);
[[nodiscard]] std::string https_url(const GatewayListing& listing);
[[nodiscard]] std::string factory_url(const GatewayListing& listing);

}  // namespace htcgrid::info
