// What schedulers print and set, in forms that the stand-ins and the real rigs do not produce.
#include "controller/drivers/driver.hpp"
#include "controller/submit_command.hpp"
#include "launcher/node/allocation.hpp"
#include "launcher/node/guest_filter.hpp"
#include "libhtcgrid/base/text.hpp"
#include "tests/support.hpp"

using namespace htcgrid;
using namespace htcgrid::controller;
using namespace std::literals;

namespace {

/// A letter a job: waiting, running, stuck, over.
std::string states_in(const Driver& driver, std::string_view listing) {
    std::string letters;
    for (const BatchJob& job : driver.read_listing(listing)) letters += "wrso"[static_cast<int>(job.state)];
    return letters;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(schedulers)

BOOST_AUTO_TEST_CASE(a_handle_is_a_whole_line_and_not_the_first_number) {
    BOOST_TEST(slurm.read_handle("5;west").value_or("") == "5");
    BOOST_TEST(slurm.read_handle("Submitted batch job 5 on cluster west").value_or("") == "5");
    BOOST_TEST(gridengine.read_handle("Your job 2 (\"htca2\") has been submitted").value_or("") == "2");
    BOOST_TEST(openpbs.read_handle("53.server.example.org").value_or("") == "53.server.example.org");
    for (const Driver* const driver : {&slurm, &gridengine, &openpbs, &torque, &cobalt, &cobalt_bgl}) {
        for (const char* const line :
             {"", "JSV: No h_data is set; 1G", "submitting walltime=30.0 minutes", "1.5 days left"})
            BOOST_TEST(!driver->read_handle(line));
    }
}

BOOST_AUTO_TEST_CASE(an_unknown_state_is_alive_and_a_hopeless_one_is_stuck) {
    BOOST_TEST(states_in(slurm,
                         "CLUSTER: west\n1|PENDING|Resources|a\n2|COMPLETING|None|b\n3|NEW_STATE|None|c\n"
                         "4|PENDING|QOSMaxWallDurationPerJobLimit|d\n5|PENDING|QOSMaxJobsPerUserLimit|e\n"
                         "6|NODE_FAIL|NodeDown|f\r\n") == "wrrswo");
    BOOST_TEST(states_in(gridengine,
                         "<job_info><queue_info><job_list><state>dr</state></job_list></queue_info><job_info>"
                         "<job_list><state>hqw</state></job_list><job_list><state>Eqw</state></job_list>"
                         "</job_info></job_info>") == "rws");
    BOOST_TEST(
        states_in(openpbs,
                  "Job Id: 1.s|Variable_List=A=\\|job_state=F|job_state=E\n"
                  "Job Id: 2.s|job_state=Q|comment=Can Never Run: Insufficient amount of resource\n") ==
        "rs");
    BOOST_TEST(
        states_in(torque,
                  "<Data><Job><job_state>C</job_state></Job><Job><job_state>H</job_state></Job></Data>") ==
        "ow");
    BOOST_TEST(states_in(cobalt, "JobID: 1\n    State : maxrun_hold\n\nJobID: 2\n    State : epilogue\n") ==
               "wr");
}

BOOST_AUTO_TEST_CASE(a_limit_that_a_job_can_never_meet_is_told_from_one_that_passes) {
    for (const std::string reason : {"QOSMinCpuNotSatisfied", "QOSMinGRES", "QOSMaxCpuPerNode",
                                     "AssocMaxCpuPerNode", "QOSMaxGRESPerNode", "MaxMemPerLimit"})
        BOOST_TEST(states_in(slurm, "1|PENDING|" + reason + "|a") == "s", reason);
    for (const std::string reason : {"PartitionNodeLimit", "QOSMaxNodePerUserLimit", "QOSGrpCpuLimit"})
        BOOST_TEST(states_in(slurm, "1|PENDING|" + reason + "|a") == "w", reason);
    BOOST_TEST(
        states_in(htcondor,
                  "1\t1\ta\tundefined\n2\t3\tb\tundefined\n3\t5\tc\tNo memory\n4\t4\td\tundefined\n") ==
        "wrso");
}

BOOST_AUTO_TEST_CASE(a_banner_does_not_turn_a_lost_answer_into_a_refusal) {
    const std::string banner = "No reservation for this job\nInvalid requests are not permitted\n";
    const auto is_refused = [&](const Driver& driver, const char* words, int status = 1) {
        return is_sure_refusal(driver, {.status = status, .out = banner, .err = words});
    };
    BOOST_TEST(!is_refused(slurm, ""));
    BOOST_TEST(!is_refused(
        slurm, "sbatch: error: Batch job submission failed: Socket timed out on send/recv operation"));
    BOOST_TEST(!is_refused(slurm, "sbatch: error: a filter's greeting", 128 + SIGSEGV));
    BOOST_TEST(is_refused(slurm, "--> Verifying access to desired queue (large)...FAILED"));
    BOOST_TEST(is_refused(slurm, "sbatch: error: Job request does not match any supported policy."));
    BOOST_TEST(is_refused(openpbs, "qsub: Request rejected.  Reason: No active allocation found", 188));
    BOOST_TEST(!is_refused(openpbs, "qsub: End of File"));
}

BOOST_AUTO_TEST_CASE(every_option_of_every_driver_can_be_left_out) {
    for (std::size_t kind = 0; kind < Names<Scheduler>::words.size(); ++kind) {
        BatchRequest request{.tag = "tag",
                             .project = "p",
                             .launcher = {"launcher"},
                             .begin = Timestamp{},
                             .is_whole_node = true};
        request.site = {.scheduler = static_cast<Scheduler>(kind),
                        .queue = "q",
                        .gpus = 1,
                        .qos = "a",
                        .constraint = "b",
                        .reservation = "c"};
        for (const std::string_view name : split(submit_option_names, ' '))
            request.site.omitted.emplace_back(name);
        const SubmitCommand command = driver_for(request.site).submit(request);
        BOOST_TEST(submit_words(request).size() == command.program.size() + command.operands.size());
    }
}

BOOST_AUTO_TEST_CASE(a_listing_that_makes_no_sense_is_no_news) {
    CHECK_REFUSES(gridengine.read_listing(""), "qstat -xml printed");
    CHECK_REFUSES(gridengine.read_listing("<job_info><queue_info>"), "qstat -xml printed");
    CHECK_REFUSES(torque.read_listing("Cannot connect to server"), "qstat -x printed");
    BOOST_TEST(torque.read_listing("\n").empty());
}

BOOST_AUTO_TEST_CASE(a_queue_of_unlike_nodes_is_judged_by_its_smallest) {
    const QueueDescription shape =
        slurm.read_description("", "a*|64|1|infinite|10|1-infinite\na*|32|1|infinite|5|1\nb|8|9|5:00|1|1\n");
    BOOST_TEST((shape.cores == 32 && !shape.memory && !shape.time_limit && shape.nodes == 1));
}

BOOST_AUTO_TEST_CASE(a_launcher_takes_its_share_of_the_node_from_the_schedulers_variables) {
    const node::Allocation granted = node::read_allocation(
        {{"SLURM_CPUS_ON_NODE", "6"}, {"SLURM_MEM_PER_CPU", "2"}, {"SLURM_JOB_END_TIME", "1800000000"}}, "",
        "n1");
    BOOST_TEST(
        (granted.cores == 6 && granted.memory == 12 << 20 && granted.end == Timestamp{1'800'000'000s}));
    BOOST_TEST(
        node::read_allocation({}, "n1.example.org 4 a@n1 x\nn2 8 a@n2 x\nn1.example.org 2 b@n1 x\n", "n1")
            .cores.value_or(0) == 6);
    BOOST_TEST(!node::read_allocation({{"NCPUS", "3"}, {"NSLOTS", "2"}}, "", "n1").cores);
}

BOOST_AUTO_TEST_CASE(a_guest_can_speak_only_of_its_own_task_and_files) {
    wire::NodeSetup setup;
    setup.mutable_rules()->set_captured_bytes(100);
    const node::Task task{.key = {JobId{7}, 1, 1}, .spec = std::make_shared<TaskSpec>()};
    wire::FromShepherd message;
    for (int i = 0; i < 1000; ++i) {
        wire::Chunk& chunk = *message.add_chunks();
        chunk.set_output_number(i % 2 == 0 ? 1 : -1);
        chunk.set_data(std::string(i == 0 ? 101 : 1, 'x'));
        set_id(*chunk.mutable_attempt(), {JobId{8}, 1, 1});
    }
    set_id(*message.mutable_result()->mutable_attempt(), {JobId{8}, 1, 1});
    message.mutable_result()->add_files()->set_size(1);
    const wire::FromShepherd vetted = node::GuestFilter{}.check(setup, task, 1s, message);
    BOOST_TEST((vetted.chunks_size() == 29 && vetted.chunks(28).offset() == 28));
    BOOST_TEST(
        (key_of(vetted.chunks(0).attempt()) == task.key && key_of(vetted.result().attempt()) == task.key));
    BOOST_TEST((vetted.result().ending() == wire::OUTPUT_FAILED && vetted.result().run_us() == 1'000'000));
    wire::PieceRequest request;
    request.set_digest("../ticket");
    BOOST_TEST(node::piece_for_guest(setup, task, request).denied());
}

BOOST_AUTO_TEST_SUITE_END()
