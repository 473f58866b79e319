#pragma once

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

/// Runs `work`. If that fails, the error says what it is about, which `subject()` returns.
template <class Subject, class Work>
decltype(auto) with_subject(Subject subject, Work work) {
    try {
        return work();
    } catch (const Error& error) {
        if (error.kind() == ErrorKind::unavailable) throw;
        fail(error.kind(), "{}: {}", subject(), error.what());
    }
}

}  // namespace htcgrid
