#pragma once

#include <optional>
#include <utility>

#include <fmt/core.h>

#include <htcgrid/error.hpp>

namespace htcgrid {

template <class... Args>
[[noreturn]] void fail(ErrorKind kind, fmt::format_string<Args...> message, Args&&... args) {
    throw Error{kind, fmt::format(message, std::forward<Args>(args)...)};
}

/// Throws an Error of kind `invalid`, for bad input.
template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> message, Args&&... args) {
    fail(ErrorKind::invalid, message, std::forward<Args>(args)...);
}

/// Returns the error with `subject` in front of what it was about.
[[nodiscard]] inline Error about(const std::string& subject, const Error& error) {
    ErrorText text = error.text();
    text.subject = text.subject.empty() ? subject : subject + ": " + text.subject;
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
