// Seeded fuzzing of what launchers send. One launcher's nonsense must never fail a commit that others share.
#include <array>
#include <limits>
#include <random>

#include <fmt/core.h>

#include "libhtcgrid/store/output.hpp"
#include "libhtcgrid/store/why_and_info.hpp"
#include "tests/database/rig.hpp"

using namespace htcgrid;

namespace {

class Babbler : public Rig {
public:
    explicit Babbler(unsigned seed) : dice_{seed} {
        for (const char* const flags : {"", "is_workflow = true"}) {
            const JobId job = submit({.array = {{1, 100'000}}, .retries = 1});
            if (*flags != '\0')
                connection.run_script(
                    fmt::format("update job set {} where id = {}", flags, number(job)).c_str());
        }
    }

    void babble() {
        if (launcher_.is_cut_off() || below(50) == 0) reconnect();
        wire::FromLauncher message;
        if (below(20) == 0) {
            wire::PieceRequest& request = *message.mutable_piece_request();
            request.set_job(odd<std::int64_t>());
            request.set_digest(below(2) == 0 ? std::string(64, 'a') : std::string{"\0", 1});
            request.set_offset(odd<std::int64_t>());
        } else if (below(10) == 0) {
            wire::Report report;
            fill(report);
            *message.mutable_upload()->mutable_chunks() = report.chunks();
        } else {
            fill(*message.mutable_report());
        }
        std::string bytes = message.SerializeAsString();
        if (!bytes.empty() && below(4) == 0) bytes[below(bytes.size())] = static_cast<char>(dice_());
        if (message.ParseFromString(bytes)) launcher_.send(message);
        check();
    }

    void check() const {
        const auto& failure = test_dispatcher_.last_failure;
        BOOST_REQUIRE_MESSAGE(!failure, (failure ? failure->what() : ""));
    }

private:
    int below(std::size_t bound) { return static_cast<int>(dice_() % bound); }

    template <class Integer>
    Integer odd() {
        using Limits = std::numeric_limits<Integer>;
        const std::array<Integer, 8> values{
            0, 1, 2, 3, -1, Limits::max(), Limits::min(), static_cast<Integer>(dice_())};
        return values.at(below(values.size()));
    }

    std::string odd_text() {
        const std::array<std::string, 5> texts{"", "a", std::string{"\0\"\\", 3}, "\xff\xc3",
                                               std::string(5000, 'x')};
        return texts.at(below(texts.size()));
    }

    void aim(wire::AttemptId& id) {
        const bool is_held = !launcher_.held.empty() && below(5) > 0;
        set_id(id, is_held ? launcher_.held[below(launcher_.held.size())]
                           : AttemptKey{JobId{odd<std::int64_t>()}, odd<int>(), odd<int>()});
    }

    void fill(wire::Result& result) {
        aim(*result.mutable_attempt());
        result.set_ending(static_cast<wire::Ending>(below(2) * below(10)));
        if (below(2) == 0) result.set_exit_code(odd<int>());
        if (below(4) == 0) result.set_signal(odd<int>());
        result.set_detail(odd_text());
        result.set_age_us(odd<std::int64_t>());
        result.set_run_us(odd<std::int64_t>());
        result.set_cpu_us(odd<std::int64_t>());
        result.set_peak_memory(odd<std::int64_t>());
        // An abort would soon leave nothing to talk about.
        result.set_next_step(
            std::array{wire::AS_USUAL, wire::NO_RETRY, wire::SUBMIT_CHILD, wire::DEFER}.at(below(4)));
        result.mutable_deferral()->set_seconds(odd<int>());
        for (int left = below(3); left > 0; --left) {
            wire::LongStream& stream = *result.add_long_streams();
            stream.set_output_number(odd<int>());
            stream.set_size(odd<std::int64_t>());
            wire::OutputFile& file = *result.add_files();
            file.set_output_number(odd<int>());
            file.set_name(odd_text());
            file.set_size(odd<std::int64_t>());
        }
    }

    void fill(wire::Report& report) {
        launcher_.prefetch = below(3);
        report.set_prefetch(below(8) == 0 ? std::min(odd<int>(), 3) : launcher_.prefetch);
        report.set_goodbye(below(100) == 0);
        for (int left = below(4); left > 0; --left) {
            wire::Start& start = *report.add_starts();
            aim(*start.mutable_attempt());
            start.set_age_us(odd<std::int64_t>());
            wire::Chunk& chunk = *report.add_chunks();
            aim(*chunk.mutable_attempt());
            chunk.set_output_number(odd<int>());
            chunk.set_offset(odd<std::int64_t>());
            chunk.set_data(odd_text());
            if (below(3) == 0) aim(*report.add_returned());
            fill(*report.add_results());
        }
        for (const wire::Result& result : report.results())
            std::erase(launcher_.held, key_of(result.attempt()));
    }

    void reconnect() {
        const wire::Hello sound = launcher_.hello;
        launcher_.hello.set_token(odd_text());
        launcher_.hello.set_host(odd_text());
        launcher_.hello.set_pid(odd<int>());
        launcher_.hello.set_cores(std::min(odd<int>(), 3));
        launcher_.hello.set_memory(odd<std::int64_t>());
        launcher_.hello.set_time_left_ms(odd<std::int64_t>());
        launcher_.connect(test_dispatcher_);
        check();
        launcher_.hello = sound;
        launcher_.hello.set_token(std::to_string(dice_()));
        launcher_.connect(test_dispatcher_);
    }

    std::mt19937_64 dice_;
    TestDispatcher test_dispatcher_{*this};
    PlayedLauncher launcher_{*this, test_dispatcher_, {.cores = 4}};
};

}  // namespace

BOOST_AUTO_TEST_SUITE(nonsense)

BOOST_AUTO_TEST_CASE(the_dispatcher_goes_on_and_what_it_has_stored_can_be_read) {
    const int messages = std::stoi(environment_variable("HTCGRID_TEST_MESSAGES").value_or("1500"));
    Babbler rig{static_cast<unsigned>(messages)};
    for (int message = 0; message < messages; ++message) rig.babble();
    BOOST_TEST(rig.number_from("select count(*) from attempt") > messages / 4);
    BOOST_TEST(rig.number_from("(select sum(claimed) from job) - (select count(*) from claim)") == 0);
    for (const JobId job : {JobId{1}, JobId{2}}) {
        BOOST_TEST(!store::task_page(rig.connection, "ann", job, {}).tasks.empty());
        BOOST_TEST(!store::output_page(rig.connection, "ann", job, {.unfinished = true}).tasks.empty());
        BOOST_TEST(!store::why(rig.connection, "ann", {job}).empty());
    }
    BOOST_TEST(!store::overview(rig.connection, "ann").partitions.empty());
}

BOOST_AUTO_TEST_SUITE_END()
