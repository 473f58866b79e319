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

    /// All that could be read. A task's `overflow` lists what it still lacks.
    [[nodiscard]] const OutputPage& page() const noexcept { return *page_; }

private:
    std::shared_ptr<const OutputPage> page_;  // Copying an exception must not throw.
};

}  // namespace htcgrid
