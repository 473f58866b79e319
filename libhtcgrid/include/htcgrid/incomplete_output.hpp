#pragma once

#include <memory>
#include <string>
#include <utility>

#include <htcgrid/error.hpp>
#include <htcgrid/status.hpp>

namespace htcgrid {

/// What Client::output throws if part of a task's output was cut, was purged, or cannot be read from here.
class IncompleteOutput : public Error {
public:
    IncompleteOutput(const std::string& message, OutputPage page)
        : Error{ErrorKind::not_found, message}, page_{std::make_shared<OutputPage>(std::move(page))} {}

    /// Returns the output that could be read. Each task's `overflow` lists what is missing.
    [[nodiscard]] const OutputPage& page() const noexcept { return *page_; }

private:
    std::shared_ptr<const OutputPage> page_;  // Copying an exception must not throw.
};

}  // namespace htcgrid
