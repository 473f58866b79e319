// HTCondor's file transfer, between a shared file system and a node's own disk.
#pragma once

#include <string>

#include "libhtcgrid/base/temporary_directory.hpp"
#include "schemas/workflow.pb.h"

namespace htcgrid::workflow {

/// Copies a file so that it appears at `to` whole or not at all.
void copy_atomically(const fs::path& from, const fs::path& to);

class FileTransfer {
public:
    /// Makes the scratch directory.
    FileTransfer(const wire::Proc& proc, fs::path root);

    [[nodiscard]] const fs::path& root() const { return directory_.root(); }

    /// Copies all the job's inputs into the directory.
    void copy_inputs();

    /// Returns the job's program, adjusted to run in the directory.
    [[nodiscard]] wire::Program program() const;

    /// Copies each output back, whole or not at all. Returns what is wrong with the first that fails.
    [[nodiscard]] std::optional<std::string> copy_outputs() const;

private:
    void copy_in(const fs::path& from, const fs::path& name) const;
    void copy_input(const std::string& name) const;
    void copy_output(const std::string& listed) const;

    const wire::Proc& proc_;
    fs::path job_directory_;
    TemporaryDirectory directory_;
};

}  // namespace htcgrid::workflow
