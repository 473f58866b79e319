// The temporary directory of a task that has `private_directory`.
#pragma once

#include "launcher/shepherd/layout.hpp"
#include "schemas/shepherd.pb.h"

namespace htcgrid::node {

class PrivateDirectory {
public:
    /// Makes the directory under the TMPDIR of `environment`, and adds its name there.
    explicit PrivateDirectory(std::vector<std::string>& environment);

    /// Makes the result an interruption if the task has asked to start again.
    void note_restart_request(wire::Result& result) const;

private:
    ScratchDirectory directory_;
};

}  // namespace htcgrid::node
