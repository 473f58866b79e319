// HTCondor's file transfer, between a shared file system and a node's own disk.
#pragma once

#include <map>
#include <string>

#include "libhtcgrid/system/files.hpp"
#include "schemas/workflow.pb.h"

namespace htcgrid::workflow {

/// It appears whole or not at all.
void deliver_file(const fs::path& from, const fs::path& to);

class Scratch {
public:
    /// Makes the directory afresh.
    Scratch(const wire::Proc& proc, fs::path root);

    [[nodiscard]] const fs::path& root() const { return root_; }

    /// All the job's inputs.
    void bring_in();

    /// The job's program, as it runs there.
    [[nodiscard]] wire::Program program() const;

    /// Each file appears whole or not at all. Returns what is wrong with the first that cannot be had.
    [[nodiscard]] std::optional<std::string> bring_back() const;

private:
    void bring_in(const std::string& name) const;
    void bring_back(const std::string& listed) const;

    const wire::Proc& proc_;
    fs::path home_;
    fs::path root_;
    std::map<std::string, std::string> stamps_;
};

}  // namespace htcgrid::workflow
