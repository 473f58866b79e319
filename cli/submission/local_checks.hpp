// Refuses a job whose program, directory or files are missing on this machine, before it is submitted.
#pragma once

#include "libhtcgrid/client/gateway.hpp"

namespace htcgrid::cli {

void check_files(const JobDescription& job, api::Gateway& gateway);

}  // namespace htcgrid::cli
