// A job that runs at a site which need not see the workflow's files. Its node runs on the gateway's machine,
// twice: to put its inputs into the store and unfold into a part at that site, and then to bring the outputs
// home.
#pragma once

#include "libhtcgrid/api/gateway.hpp"
#include "workflow/node/scratch.hpp"

namespace htcgrid::workflow {

class Journey {
public:
    /// `home` is the gateway's.
    Journey(const wire::Proc& proc, fs::path scratch, const std::string& home);

    [[nodiscard]] wire::Plan set_out();
    /// Returns what is wrong with the first file that cannot be had.
    [[nodiscard]] std::optional<std::string> come_home(JobId part, bool has_succeeded);

private:
    void pack(wire::Luggage& luggage, const fs::path& file, const std::string& name);

    const wire::Proc& proc_;
    Scratch scratch_;
    api::Gateway gateway_;
};

}  // namespace htcgrid::workflow
