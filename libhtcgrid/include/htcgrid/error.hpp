#pragma once

#include <memory>
#include <stdexcept>
#include <string>
#include <utility>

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

/// The parts of an error's message, which reads "SUBJECT: CAUSE; REMEDY".
struct ErrorText {
    std::string subject{};  ///< What the error is about, such as a file and a line. It may be empty.
    std::string cause{};
    std::string remedy{};  ///< It is empty if there is none, or if the cause already implies it.

    [[nodiscard]] std::string message() const {
        return (subject.empty() ? "" : subject + ": ") + cause + (remedy.empty() ? "" : "; " + remedy);
    }
};

/// What htcgrid throws. The message names the cause and, where there is one, the remedy.
class Error : public std::runtime_error {
public:
    Error(ErrorKind kind, const std::string& message) : Error{kind, ErrorText{.cause = message}} {}
    Error(ErrorKind kind, ErrorText text)
        : std::runtime_error{text.message()},
          kind_{kind},
          text_{std::make_shared<ErrorText>(std::move(text))} {}

    [[nodiscard]] ErrorKind kind() const noexcept { return kind_; }
    [[nodiscard]] const ErrorText& text() const noexcept { return *text_; }

private:
    ErrorKind kind_;
    std::shared_ptr<const ErrorText> text_;  // An exception must be copied without throwing.
};

}  // namespace htcgrid
