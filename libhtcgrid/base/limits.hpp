// Every stated limit. docs/reference/limits.md lists them for users.
#pragma once

#include <chrono>
#include <cstdint>

namespace htcgrid {

inline constexpr std::int64_t kibibyte = 1024;
inline constexpr std::int64_t mebibyte = 1024 * kibibyte;
inline constexpr std::int64_t gibibyte = 1024 * mebibyte;

namespace limits {

inline constexpr std::int64_t tasks_per_job = 10'000'000;
inline constexpr std::int64_t lines_per_job = 2'000'000;
inline constexpr int parameters = 1000;
inline constexpr int container_mounts = 100;
inline constexpr std::int64_t array_ranges = 100'000;
inline constexpr std::int64_t tasks_with_edges = 500'000;
inline constexpr std::int64_t edges = 1'000'000;
inline constexpr std::int64_t parents = 10'000;
inline constexpr std::int64_t task_groups = 10'000;
inline constexpr std::int64_t task_values = 16'000'000;  ///< The JSON values in all of a request's tasks.
inline constexpr std::int64_t workflow_task_bytes = 2 * mebibyte;
inline constexpr int failed_shards = 100'000;
inline constexpr int workflow_depth = 32;
inline constexpr std::int64_t workflow_file_bytes = 128 * mebibyte;

/// Linux refuses an argument or a variable that is longer than this.
inline constexpr std::int64_t argument_bytes = 128 * kibibyte - 1;
inline constexpr std::int64_t command_bytes = 2 * mebibyte;
inline constexpr std::int64_t path_bytes = 4095;
inline constexpr std::int64_t label_bytes = 255;
inline constexpr int labels = 32;

inline constexpr std::int64_t files_per_task = 10'000;
inline constexpr std::int64_t file_name_bytes = 4 * mebibyte;  ///< This keeps a task within one message.
inline constexpr std::int64_t inputs_per_job = 500'000;
inline constexpr std::int64_t file_bytes = 1024 * gibibyte;
inline constexpr std::int64_t file_piece_bytes = mebibyte;
/// A file or a stream of at most this size stays in the database, where it costs less than a file would.
inline constexpr std::int64_t small_item_bytes = 32 * kibibyte;
inline constexpr std::int64_t largest_chunk_bytes = 8 * mebibyte;  ///< Of one row of output.
inline constexpr std::int64_t shard_bytes = 4 * gibibyte;
inline constexpr std::int64_t header_bytes = mebibyte;

inline constexpr std::int64_t request_bytes = 256 * mebibyte;
inline constexpr std::int64_t own_addition_bytes = 32 * mebibyte;  ///< It must fit a launcher's message.
inline constexpr std::int64_t request_values = 4'000'000;
inline constexpr std::int64_t request_depth = 16;
inline constexpr std::int64_t jobs_per_wait = 10'000;
inline constexpr std::int64_t page_rows = 10'000;
inline constexpr int listing_rows = 50'000;

inline constexpr std::int64_t anonymous_request_bytes = 64 * kibibyte;
inline constexpr std::int64_t xml_bytes = 4 * mebibyte;
inline constexpr std::int64_t xml_nodes = 200'000;
inline constexpr int xml_depth = 32;
inline constexpr int xml_attributes = 100;
inline constexpr std::int64_t xml_declaration_bytes = 16 * kibibyte;
inline constexpr std::int64_t xpath_bytes = 4 * kibibyte;
inline constexpr std::chrono::milliseconds xpath_time{200};
inline constexpr int rsl_depth = 32;
inline constexpr std::int64_t rsl_expansion_bytes = 4 * mebibyte;
inline constexpr std::int64_t gram5_body_bytes = 64 * kibibyte;
inline constexpr int live_streams = 8;
inline constexpr std::int64_t tail_bytes = 16 * mebibyte;
inline constexpr std::int64_t gahp_line_bytes = 8 * mebibyte;
inline constexpr std::int64_t staged_tasks = 10'000;  ///< A failed stage-in cancels them in one transaction.
inline constexpr std::int64_t staged_files = 5'000;
inline constexpr std::int64_t url_bytes_per_task = 512 * kibibyte;
inline constexpr std::int64_t session_path_bytes = 1024;
inline constexpr std::int64_t jobs_per_submission = 1'000;
inline constexpr std::int64_t token_bytes = 7 * kibibyte;  ///< It must fit the head of a request.
inline constexpr std::int64_t pool_accounts = 100'000;
inline constexpr int staging_attempts = 100;
inline constexpr std::int64_t subjobs = 1'000;
inline constexpr std::int64_t multijob_bytes = 64 * mebibyte;
inline constexpr std::int64_t consumer_bytes = 16 * kibibyte;
inline constexpr int consumer_properties = 16;
inline constexpr int subscriptions_per_job = 100;
inline constexpr int tokens_per_user = 1'000;
inline constexpr int chain_certificates = 16;
inline constexpr std::int64_t grid_map_bytes = 64 * mebibyte;
inline constexpr std::int64_t https_connections = 1024;

inline constexpr int retries = 1000;
inline constexpr int priority = 1'000'000;
inline constexpr int slots = 4096;
inline constexpr std::int64_t node_memory = 64 * kibibyte * gibibyte;
inline constexpr int named_resources = 32;  ///< This is for one request, and for one node.
inline constexpr int resource_name_bytes = 60;
inline constexpr std::int64_t resource_amount = 1'000'000'000;
inline constexpr int pools = 1'000;
inline constexpr int nodes = 1'000'000;
inline constexpr int partitions = 10'000;
inline constexpr int components = 32;
inline constexpr int programs_per_site = 1'000;
inline constexpr int tickets_per_user = 100;
inline constexpr std::chrono::days time{3650};

}  // namespace limits
}  // namespace htcgrid
