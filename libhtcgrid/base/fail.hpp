#pragma once

#include <concepts>
#include <optional>
#include <tuple>
#include <utility>

#include <fmt/core.h>

#include <htcgrid/error.hpp>

namespace htcgrid {

/// What the user can do about an error. It goes last among the arguments of `fail` or `refuse`, as in
/// `refuse("{} is too long", name, Remedy{"use at most {} bytes", limit})`.
struct Remedy {
    template <class... Args>
    explicit Remedy(fmt::format_string<Args...> advice, Args&&... args)
        : text{fmt::format(advice, std::forward<Args>(args)...)} {}

    std::string text;
};

template <class... Args>
[[nodiscard]] Error make_error(ErrorKind kind, fmt::format_string<Args...> cause, Args&&... args) {
    ErrorText text;
    if constexpr ((std::same_as<Args, Remedy> || ...))
        text.remedy = std::get<const Remedy&>(std::tie(std::as_const(args)...)).text;
    text.cause = fmt::format(cause, std::forward<Args>(args)...);
    return Error{kind, std::move(text)};
}

template <class... Args>
[[noreturn]] void fail(ErrorKind kind, fmt::format_string<Args...> cause, Args&&... args) {
    throw make_error(kind, cause, std::forward<Args>(args)...);
}

/// Throws an Error of kind `invalid`, for bad input.
template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> cause, Args&&... args) {
    fail(ErrorKind::invalid, cause, std::forward<Args>(args)...);
}

/// Returns the error with `subject` in front of what it was about.
[[nodiscard]] inline Error about(const std::string& subject, const Error& error) {
    ErrorText text = error.text();
    text.subject = text.subject.empty() ? subject : subject + ": " + text.subject;
    return Error{error.kind(), std::move(text)};
}

/// Returns the error with a further remedy after any that it has.
[[nodiscard]] inline Error with_remedy(const Error& error, const Remedy& remedy) {
    ErrorText text = error.text();
    text.remedy = text.remedy.empty() ? remedy.text : text.remedy + "; " + remedy.text;
    return Error{error.kind(), std::move(text)};
}

/// Runs `work`, and returns the Error that it has thrown, if any.
template <class Work>
[[nodiscard]] std::optional<Error> error_from(Work work) {
    try {
        work();
        return std::nullopt;
    } catch (const Error& error) {
        return error;
    }
}

/// Runs `work`. If that fails, the error says what it is about, which `subject()` returns.
template <class Subject, class Work>
decltype(auto) with_subject(Subject subject, Work work) {
    try {
        return work();
    } catch (const Error& error) {
        if (error.kind() == ErrorKind::unavailable) throw;
        throw about(subject(), error);
    }
}

}  // namespace htcgrid

/// The library wants every argument to be formattable, including one that the format leaves out.
template <>
struct fmt::formatter<htcgrid::Remedy> {
    static constexpr auto parse(fmt::format_parse_context& context) { return context.begin(); }
    static auto format(const htcgrid::Remedy& remedy, fmt::format_context& context) {
        return fmt::format_to(context.out(), "{}", remedy.text);
    }
};
