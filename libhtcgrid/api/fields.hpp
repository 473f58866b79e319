// The fields of each JSON object, listed once for both reading and writing. Fields are only ever added.
#pragma once

#include <htcgrid/job.hpp>
#include <htcgrid/status.hpp>

#include "libhtcgrid/api/messages.hpp"
#include "libhtcgrid/model/overview.hpp"
#include "libhtcgrid/system/soft_limits.hpp"

namespace htcgrid::api {

/// `list(object, field)` calls `field(name, member)` for each member.
template <class Object>
struct Fields;

template <>
struct Fields<Target> {
    static void list(auto& target, auto field) {
        field("job", target.job);
        field("index", target.index);
    }
};

template <>
struct Fields<IndexRange> {
    static void list(auto& range, auto field) {
        field("first", range.first);
        field("last", range.last);
        field("step", range.step);
    }
};

template <>
struct Fields<Resources> {
    static void list(auto& needs, auto field) {
        field("cpus", needs.cpus);
        field("memory", needs.memory);
        field("gpus", needs.gpus);
        field("time", needs.time);
        field("mode", needs.mode);
        field("nodes", needs.nodes);
    }
};

template <>
struct Fields<Warning> {
    static void list(auto& warning, auto field) {
        field("signal", warning.signal);
        field("before", warning.before);
    }
};

template <>
struct Fields<InputFile> {
    static void list(auto& input, auto field) {
        field("name", input.name);
        field("digest", input.digest);
        field("executable", input.executable);
        field("task", input.task);
    }
};

template <>
struct Fields<Edge> {
    static void list(auto& edge, auto field) {
        field("parent", edge.parent);
        field("child", edge.child);
    }
};

template <>
struct Fields<Transfer> {
    static void list(auto& transfer, auto field) {
        field("from", transfer.from);
        field("to", transfer.to);
        field("executable", transfer.executable);
        field("from_subject", transfer.from_subject);
        field("to_subject", transfer.to_subject);
    }
};

template <>
struct Fields<GramOptions> {
    static void list(auto& gram, auto field) {
        field("stage_in", gram.stage_in);
        field("stage_out", gram.stage_out);
        field("clean_up", gram.clean_up);
        field("attempts", gram.attempts);
        field("hold", gram.hold);
        field("cpu_time", gram.cpu_time);
        field("may_exceed_memory", gram.may_exceed_memory);
        field("capture", gram.capture);
        field("directories", gram.directories);
        field("keep_stdout", gram.keep_stdout);
        field("keep_stderr", gram.keep_stderr);
    }
};

template <>
struct Fields<SourceFile> {
    static void list(auto& source, auto field) {
        field("name", source.name);
        field("digest", source.digest);
    }
};

template <>
struct Fields<SoftLimit> {
    static void list(auto& limit, auto field) {
        field("resource", limit.resource);
        field("value", limit.value);
    }
};

template <>
struct Fields<JobDescription> {
    static void list(auto& job, auto field) {
        field("command", job.command);
        field("array", job.array);
        field("lines", job.lines);
        field("commands", job.commands);
        field("name", job.name);
        field("project", job.project);
        field("site", job.site);
        field("key", job.key);
        field("resources", job.resources);
        field("pin", job.pin);
        field("priority", job.priority);
        field("retries", job.retries);
        field("max_failures", job.max_failures);
        field("max_running", job.max_running);
        field("hold", job.hold);
        field("after", job.after);
        field("edges", job.edges);
        field("environment", job.environment);
        field("directory", job.directory);
        field("umask", job.umask);
        field("stdin", job.stdin_path);
        field("stdin_digest", job.stdin_digest);
        field("stdout", job.stdout_path);
        field("stderr", job.stderr_path);
        field("inputs", job.inputs);
        field("outputs", job.outputs);
        field("gram", job.gram);
        field("own_allocation", job.own_allocation);
        field("warning", job.warning);
        field("new_files_are_outputs", job.new_files_are_outputs);
        field("after_any", job.after_any);
        field("race", job.race);
        field("from_catalogue", job.from_catalogue);
        field("architecture", job.architecture);
        field("shell", job.shell);
        field("inherited", job.inherited);
        field("sources", job.sources);
        field("soft_limits", job.soft_limits);
        field("submitted_by", job.submitted_by);
    }
};

template <>
struct Fields<WorkflowSubmission> {
    static void list(auto& submission, auto field) {
        field("job", submission.job);
        field("plan", submission.spec);
    }
};

template <>
struct Fields<TaskCounts> {
    static void list(auto& counts, auto field) {
        field("held", counts.held);
        field("waiting", counts.waiting);
        field("ready", counts.ready);
        field("running", counts.running);
        field("done", counts.done);
        field("failed", counts.failed);
        field("cancelled", counts.cancelled);
    }
};

template <>
struct Fields<FailedShard> {
    static void list(auto& failed, auto field) {
        field("shard", failed.shard);
        field("first_record", failed.first_record);
        field("last_record", failed.last_record);
        field("cause", failed.cause);
    }
};

template <>
struct Fields<FarmStatus> {
    static void list(auto& farm, auto field) {
        field("state", farm.state);
        field("counts", farm.counts);
        field("counted", farm.counted);
        field("records", farm.records);
        field("output_bytes", farm.output_bytes);
        field("jobs", farm.jobs);
        field("failures", farm.failures);
    }
};

template <>
struct Fields<JobStatus> {
    static void list(auto& job, auto field) {
        field("id", job.id);
        field("state", job.state);
        field("counts", job.counts);
        field("name", job.name);
        field("owner", job.owner);
        field("project", job.project);
        field("priority", job.priority);
        field("resources", job.resources);
        field("submitted", job.submitted);
        field("started", job.started);
        field("ended", job.ended);
        field("stopping", job.stopping);
        field("version", job.version);
        field("key", job.key);
        field("workflow", job.workflow);
        field("submitted_by", job.submitted_by);
    }
};

template <>
struct Fields<Attempt> {
    static void list(auto& attempt, auto field) {
        field("number", attempt.number);
        field("host", attempt.host);
        field("started", attempt.started);
        field("ended", attempt.ended);
        field("reason", attempt.reason);
        field("exit_code", attempt.exit_code);
        field("signal", attempt.signal);
        field("cpu_time", attempt.cpu_time);
        field("peak_memory", attempt.peak_memory);
        field("detail", attempt.detail);
        field("site", attempt.site);
    }
};

template <>
struct Fields<Overflow> {
    static void list(auto& overflow, auto field) {
        field("stream", overflow.stream);
        field("host", overflow.host);
        field("path", overflow.path);
        field("size", overflow.size);
        field("dropped", overflow.dropped);
    }
};

template <>
struct Fields<TaskStatus> {
    static void list(auto& task, auto field) {
        field("index", task.index);
        field("state", task.state);
        field("exit_code", task.exit_code);
        field("signal", task.signal);
        field("reason", task.reason);
        field("attempts", task.attempts);
        field("line", task.line);
        field("history", task.history);
        field("overflow", task.overflow);
        field("version", task.version);
    }
};

template <>
struct Fields<TaskPage> {
    static void list(auto& page, auto field) {
        field("tasks", page.tasks);
        field("next", page.next);
    }
};

template <>
struct Fields<TaskOutput> {
    static void list(auto& task, auto field) {
        field("index", task.index);
        field("attempt", task.attempt);
        field("stdout", task.out);
        field("stderr", task.err);
        field("overflow", task.overflow);
    }
};

template <>
struct Fields<OutputPage> {
    static void list(auto& page, auto field) {
        field("tasks", page.tasks);
        field("next", page.next);
        field("blocked", page.blocked);
    }
};

template <>
struct Fields<Capacity> {
    static void list(auto& node, auto field) {
        field("cores", node.cores);
        field("memory", node.memory);
        field("gpus", node.gpus);
    }
};

template <>
struct Fields<QueueInfo> {
    static void list(auto& queue, auto field) {
        field("owner", queue.owner);
        field("project", queue.project);
        field("mode", queue.mode);
        field("jobs", queue.jobs);
        field("counts", queue.counts);
    }
};

template <>
struct Fields<SlotCounts> {
    static void list(auto& slots, auto field) {
        field("total", slots.total);
        field("busy", slots.busy);
        field("free", slots.free);
    }
};

template <>
struct Fields<ProcessInfo> {
    static void list(auto& process, auto field) {
        field("role", process.role);
        field("pid", process.pid);
    }
};

template <>
struct Fields<QueueLoad> {
    static void list(auto& queue, auto field) {
        field("name", queue.name);
        field("slots", queue.slots);
        field("utilisation", queue.utilisation);
        field("running_partitions", queue.running_partitions);
        field("queued_partitions", queue.queued_partitions);
        field("running", queue.running);
        field("waiting", queue.waiting);
        field("blocked", queue.blocked);
        field("estimated_wait", queue.estimated_wait);
        field("time_limit", queue.time_limit);
        field("node", queue.node);
    }
};

template <>
struct Fields<Load> {
    static void list(auto& load, auto field) {
        field("host", load.listing.host);
        field("port", load.listing.port);
        field("site", load.listing.site);
        field("vos", load.listing.vos);
        field("version", load.version);
        field("platform", load.platform);
        field("up", load.is_up);
        field("at", load.at);
        field("queues", load.queues);
        field("outages", load.outages);
    }
};

template <>
struct Fields<Overview> {
    static void list(auto& view, auto field) {
        field("version", view.version);
        field("slots", view.slots);
        field("utilisation", view.utilisation);
        field("queues", view.queues);
        field("sites", view.sites);
        field("partitions", view.partitions);
        field("problem", view.problem);
        field("warnings", view.warnings);
        field("processes", view.processes);
        field("load", view.load);
    }
};

template <>
struct Fields<Submitted> {
    static void list(auto& reply, auto field) {
        field("id", reply.id);
        field("created", reply.created);
    }
};

template <>
struct Fields<JobList> {
    static void list(auto& reply, auto field) { field("jobs", reply.jobs); }
};

template <>
struct Fields<WaitRequest> {
    static void list(auto& request, auto field) {
        field("jobs", request.jobs);
        field("until", request.until);
        field("version", request.version);
        field("timeout", request.timeout);
    }
};

template <>
struct Fields<Affected> {
    static void list(auto& reply, auto field) {
        field("tasks", reply.tasks);
        field("overflow", reply.overflow);
    }
};

template <>
struct Fields<Explanation> {
    static void list(auto& reply, auto field) { field("why", reply.why); }
};

template <>
struct Fields<Event> {
    static void list(auto& event, auto field) {
        field("seq", event.seq);
        field("at", event.at);
        field("tasks", event.tasks);
        field("state", event.state);
        field("reason", event.reason);
        field("attempt", event.attempt);
    }
};

template <>
struct Fields<EventList> {
    static void list(auto& reply, auto field) { field("events", reply.events); }
};

template <>
struct Fields<OutputFile> {
    static void list(auto& file, auto field) {
        field("index", file.index);
        field("attempt", file.attempt);
        field("part", file.output_number);
        field("name", file.name);
        field("size", file.size);
        field("executable", file.executable);
        field("succeeded", file.succeeded);
    }
};

template <>
struct Fields<FileList> {
    static void list(auto& reply, auto field) {
        field("directory", reply.directory);
        field("files", reply.files);
    }
};

template <>
struct Fields<FileState> {
    static void list(auto& reply, auto field) { field("stored", reply.stored); }
};

template <>
struct Fields<Exports> {
    static void list(auto& exports, auto field) {
        field("HTCGRID_DATABASE", exports.database);
        field("HTCGRID_HTTPS", exports.https);
        field("X509_CERT_DIR", exports.ca_directory);
        field("X509_USER_PROXY", exports.proxy);
        field("HTCGRID_GRAM5", exports.gram5);
    }
};

template <>
struct Fields<StreamEvent> {
    static void list(auto& line, auto field) {
        field("job", line.job);
        field("owner", line.owner);
        Fields<Event>::list(line.event, field);
        field("exit_code", line.exit_code);
        field("stage", line.stage);
    }
};

template <>
struct Fields<AccountInfo> {
    static void list(auto& account, auto field) {
        field("name", account.name);
        field("home", account.home);
        field("scratch", account.scratch);
        field("location", account.location);
        field("digest_key", account.digest_key);
    }
};

template <>
struct Fields<TokenRequest> {
    static void list(auto& request, auto field) {
        field("name", request.name);
        field("lifetime", request.lifetime);
    }
};

template <>
struct Fields<TokenInfo> {
    static void list(auto& token, auto field) {
        field("id", token.id);
        field("name", token.name);
        field("created", token.created);
        field("expires", token.expires);
        field("token", token.token);
    }
};

template <>
struct Fields<TokenList> {
    static void list(auto& reply, auto field) { field("tokens", reply.tokens); }
};

template <>
struct Fields<Failure> {
    static void list(auto& reply, auto field) {
        field("kind", reply.kind);
        field("error", reply.error);
    }
};

}  // namespace htcgrid::api
