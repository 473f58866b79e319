// Stages the files of a job whose site need not see them. Its DAG node runs twice on the gateway's machine:
// first to upload the inputs and submit a child job to that site, and then to fetch the outputs.
#pragma once

#include "libhtcgrid/client/gateway.hpp"
#include "workflow/node/file_transfer.hpp"

namespace htcgrid::workflow {

class RemoteStaging {
public:
    /// `home` is the gateway's.
    RemoteStaging(const wire::Proc& proc, fs::path scratch, const std::string& home);

    [[nodiscard]] JobDescription stage_in();
    /// Returns what is wrong with the first file that cannot be had.
    [[nodiscard]] std::optional<std::string> stage_out(JobId child_job, bool has_succeeded);

private:
    void upload_input(TaskSpec& task, const fs::path& file, const std::string& name);

    const wire::Proc& proc_;
    FileTransfer transfer_;
    api::Gateway gateway_;
};

}  // namespace htcgrid::workflow
