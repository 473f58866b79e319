#pragma once

#include <stdexcept>
#include <string>

namespace htcgrid {

enum class ErrorKind {
    invalid,      ///< The request is malformed, or can never be met.
    too_large,    ///< The request exceeds a stated limit.
    not_found,    ///< The job, task or file does not exist, or is somebody else's.
    conflict,     ///< The request does not suit the job's present state.
    forbidden,    ///< The gateway does not serve this user.
    unavailable,  ///< No gateway or database answered. Trying again may help.
    internal,
};

/// What htcgrid throws. The message names the cause and, where there is one, the remedy.
class Error : public std::runtime_error {
public:
    Error(ErrorKind kind, const std::string& message) : std::runtime_error{message}, kind_{kind} {}
    [[nodiscard]] ErrorKind kind() const noexcept { return kind_; }

private:
    ErrorKind kind_;
};

}  // namespace htcgrid
