// Converts a job description into the form that launchers get.
#pragma once

#include <htcgrid/job.hpp>

#include "libhtcgrid/db/connection.hpp"
#include "libhtcgrid/model/fit.hpp"
#include "schemas/launcher.pb.h"

namespace htcgrid::store {

[[nodiscard]] wire::Command shared_command(const JobDescription& job, const Demand& demand);

/// If the command was sealed with another secret, it has the field `sealed` in place of its arguments and
/// environment.
[[nodiscard]] wire::Command read_command(db::Connection& connection, JobId job);

void add_input(google::protobuf::RepeatedPtrField<wire::InputFile>& inputs, const InputFile& input);

}  // namespace htcgrid::store
