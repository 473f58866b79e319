// Copies and deletes by URL. Each function throws an Error that gives the cause.
#pragma once

#include <string>

#include <htcgrid/job.hpp>

#include "libhtcgrid/system/files.hpp"

namespace htcgrid::stager {

void copy(const Transfer& transfer);
/// What is not there counts as deleted.
void remove(const std::string& url);

// In http.cpp.
void http_get(const std::string& url, const fs::path& file);
void http_put(const fs::path& file, const std::string& url);
void http_delete(const std::string& url);

// In gridftp.cpp and gridftp_control.cpp.
void gridftp_copy(const Transfer& transfer);
void gridftp_delete(const std::string& url);

}  // namespace htcgrid::stager
