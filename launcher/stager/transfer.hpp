// Copies and deletes by URL. Each function throws an Error that gives the cause.
#pragma once

#include <string>

#include <htcgrid/job.hpp>

#include "libhtcgrid/base/files.hpp"

namespace htcgrid::stager {

void copy(const Transfer& transfer);
/// Deleting a file that does not exist succeeds.
void remove(const std::string& url);

// These are in http.cpp.
void http_get(const std::string& url, const fs::path& file);
void http_put(const fs::path& file, const std::string& url);
void http_delete(const std::string& url);

// These are in gridftp.cpp and gridftp_control.cpp.
void gridftp_copy(const Transfer& transfer);
void gridftp_delete(const std::string& url);

}  // namespace htcgrid::stager
