// The words for enumerations, the same in SQL, in JSON and on the command line.
#pragma once

#include <array>
#include <concepts>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <htcgrid/error.hpp>
#include <htcgrid/status.hpp>

namespace htcgrid {

/// Each enumeration specialises this with an array `words`, in the order of its enumerators.
template <class Enum>
struct Names;

template <class Enum>
concept Named = requires { Names<Enum>::words; };

template <>
struct Names<TaskState> {
    static constexpr std::array words{"held", "waiting", "ready", "running", "done", "failed", "cancelled"};
};

template <>
struct Names<Reason> {
    static constexpr std::array words{"exit",          "signal",     "could_not_start", "time_limit",
                                      "out_of_memory", "output",     "launcher_lost",   "launcher_stopped",
                                      "cancelled",     "dependency", "failure_limit"};
};

template <>
struct Names<DetailCode> {
    static constexpr std::array words{"node_drained", "input_unreadable", "bad_path", "forbidden_path"};
};

template <>
struct Names<LimitedResource> {
    static constexpr std::array words{"cpu", "fsize", "data",   "stack",   "core",
                                      "rss", "nproc", "nofile", "memlock", "as"};
};

template <>
struct Names<FileMode> {
    static constexpr std::array words{"automatic", "append", "replace"};
};

template <>
struct Names<ContainerRuntime> {
    static constexpr std::array words{"apptainer", "podman"};
};

template <>
struct Names<NodeMode> {
    static constexpr std::array words{"vn", "co"};
};

template <>
struct Names<Stage> {
    static constexpr std::array words{"stage-in", "run", "stage-out", "clean-up"};
};

template <>
struct Names<Stream> {
    static constexpr std::array words{"stdout", "stderr"};
};

template <>
struct Names<ErrorKind> {
    static constexpr std::array words{"invalid",   "too_large",   "not_found", "conflict",
                                      "forbidden", "unavailable", "internal"};
};

template <Named Enum>
[[nodiscard]] constexpr std::string_view name_of(Enum value) {
    return Names<Enum>::words.at(static_cast<std::size_t>(value));
}

template <Named Enum>
[[nodiscard]] constexpr std::optional<Enum> find_name(std::string_view word) {
    for (std::size_t i = 0; i < Names<Enum>::words.size(); ++i) {
        if (word == Names<Enum>::words.at(i)) return static_cast<Enum>(i);
    }
    return std::nullopt;
}

[[noreturn]] void refuse_word(std::string_view word, std::span<const char* const> choices);

/// Throws, listing the choices, if the word is none of them.
template <Named Enum>
[[nodiscard]] Enum parse_name(std::string_view word) {
    if (const auto value = find_name<Enum>(word)) return *value;
    refuse_word(word, Names<Enum>::words);
}

[[nodiscard]] constexpr std::int64_t number(JobId job) {
    return static_cast<std::int64_t>(job);
}

/// Parses JOB or JOB.INDEX, and throws for anything else.
[[nodiscard]] Target parse_target(std::string_view text);

/// Returns "7" or "7.3".
[[nodiscard]] std::string to_string(const Target& target);

/// Returns "job 7" or "task 7.3".
[[nodiscard]] std::string describe(const Target& target);

[[noreturn]] void fail_no_such(const Target& target);

}  // namespace htcgrid
