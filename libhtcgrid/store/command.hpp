// A job description in the form that launchers get.
#pragma once

#include <htcgrid/job.hpp>

#include "schemas/launcher.pb.h"

namespace htcgrid::store {

[[nodiscard]] wire::Command shared_command(const JobDescription& job);

void add_input(google::protobuf::RepeatedPtrField<wire::InputFile>& inputs, const InputFile& input);

}  // namespace htcgrid::store
