#pragma once

#include <string>

#include <htcgrid/error.hpp>

namespace htcgrid::gram {

/// Globus's numbers for what went wrong. Its clients print them, and exit with them.
enum class Code {
    none = 0,
    unknown_attribute = 1,
    no_resources = 3,
    no_directory = 4,
    no_executable = 5,
    not_authorised = 7,
    cancelled = 8,
    protocol_failed = 10,
    no_stdin = 11,
    invalid_max_time = 13,
    invalid_count = 14,
    execution_failed = 17,
    invalid_job_type = 19,
    invalid_my_job = 20,
    unimplemented = 27,
    no_proxy = 29,
    invalid_host_count = 35,
    invalid_queue = 37,
    substitution_failed = 39,
    dry_run_passed = 41,
    empty_rsl = 42,
    staging_executable = 43,
    staging_stdin = 44,
    server_failed = 47,
    bad_rsl = 48,
    version_mismatch = 49,
    bad_arguments = 50,
    bad_directory = 52,
    bad_dry_run = 53,
    bad_environment = 54,
    bad_executable = 55,
    bad_host_count = 56,
    bad_job_type = 57,
    bad_max_time = 58,
    bad_my_job = 59,
    bad_project = 61,
    bad_queue = 62,
    bad_stderr = 63,
    bad_stdin = 64,
    bad_stdout = 65,
    not_executable = 72,
    cannot_write_stdout = 73,
    cannot_write_stderr = 74,
    bad_callback = 77,
    unknown_callback = 78,
    executable_missing = 81,
    bad_min_memory = 84,
    bad_max_memory = 85,
    invalid_min_memory = 86,
    invalid_max_memory = 87,
    bad_body = 91,
    bad_query = 92,
    unknown_service = 93,
    wrong_state = 94,
    bad_max_wall_time = 101,
    invalid_max_wall_time = 102,
    bad_max_cpu_time = 103,
    invalid_max_cpu_time = 104,
    unknown_signal = 108,
    awaiting_commit = 110,
    commit_timed_out = 111,
    bad_save_state = 112,
    bad_restart = 113,
    bad_two_phase = 114,
    bad_stdout_position = 116,
    invalid_stdout_position = 117,
    bad_stderr_position = 118,
    invalid_stderr_position = 119,
    nothing_to_restart = 121,
    bad_remote_io_url = 127,
    wrong_stdio_size = 129,
    invalid_value = 134,
    stage_in_failed = 135,
    no_scratch = 136,
    bad_gass_cache = 137,
    not_for_submit = 138,
    not_for_stdio_update = 139,
    not_for_restart = 140,
    bad_stage_in = 141,
    bad_stage_in_shared = 142,
    bad_stage_out = 143,
    bad_clean_up = 145,
    bad_scratch = 146,
    invalid_save_state = 150,
    bad_proxy_timeout = 153,
    stage_out_failed = 155,
    unknown_job = 156,
    delegation_failed = 157,
    bad_logging = 159,
    bad_user_name = 166,
};

class GramError : public Error {
public:
    GramError(Code code, const std::string& message) : Error{ErrorKind::invalid, message}, code_{code} {}
    [[nodiscard]] Code code() const { return code_; }

private:
    Code code_;
};

}  // namespace htcgrid::gram
