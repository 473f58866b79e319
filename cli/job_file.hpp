#pragma once

#include <string>
#include <vector>

#include "libhtcgrid/api/messages.hpp"

namespace htcgrid::cli {

/// The whole of a file, or of standard input for "-", that is to be read as XML.
[[nodiscard]] std::string read_xml_file(const std::string& path);

/// The jobs of `submit --file`: one, or the subjobs of a multijob. What `options` has beyond the defaults
/// overrides the file. `base` is the directory of a job that names none.
[[nodiscard]] std::vector<JobDescription> read_job_file(const std::string& path,
                                                        const JobDescription& options,
                                                        const api::AccountInfo& account,
                                                        const std::string& base);

}  // namespace htcgrid::cli
