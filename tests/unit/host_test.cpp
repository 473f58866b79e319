// What a process finds of its machine, in directories that are laid out as /dev, /proc and /sys are.
#include <fmt/core.h>

#include "libhtcgrid/base/batch_job.hpp"
#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/gpus.hpp"
#include "tests/support.hpp"

using namespace htcgrid;

namespace {

struct FakeRoot {
    FakeRoot() = default;
    FakeRoot(const FakeRoot&) = delete;
    FakeRoot& operator=(const FakeRoot&) = delete;
    ~FakeRoot() { remove_tree(root); }

    void put(const std::string& path, std::string_view text = "") const {
        make_directories((root / path).parent_path());
        replace_file(root / path, text);
    }

    void add_card(int number, const std::string& address, const char* maker) const {
        const std::string name = fmt::format("renderD{}", 128 + number);
        put("dev/dri/" + name);
        put(fmt::format("sys/devices/{}/vendor", address), maker);
        make_directories(root / "sys/class/drm" / name);
        fs::create_symlink(root / "sys/devices" / address, root / "sys/class/drm" / name / "device");
    }

    [[nodiscard]] std::string gpus(const Environment& variables = {}) const {
        const GpuSelection found = granted_gpus(variables, root);
        std::string text = found.variable;
        for (const std::string& device : found.devices) text += " " + device;
        return text;
    }

    fs::path root = fs::temp_directory_path() / ("htcgrid-test-" + random_token());
};

}  // namespace

BOOST_AUTO_TEST_SUITE(host)

BOOST_FIXTURE_TEST_CASE(amd_cards_are_found_and_selected_by_amds_variable, FakeRoot) {
    put("dev/kfd");
    add_card(0, "0000:c1:00.0", "0x1002\n");
    add_card(1, "0000:c6:00.0", "0x1002\n");
    BOOST_TEST(gpus() == "ROCR_VISIBLE_DEVICES 0 1");
    BOOST_TEST(gpus({{"CUDA_VISIBLE_DEVICES", "1"}, {"ROCR_VISIBLE_DEVICES", "1"}}) ==
               "ROCR_VISIBLE_DEVICES 1");
    BOOST_TEST(gpus({{"CUDA_VISIBLE_DEVICES", ""}}) == "ROCR_VISIBLE_DEVICES");
}

BOOST_FIXTURE_TEST_CASE(a_processors_own_graphics_is_no_gpu, FakeRoot) {
    add_card(0, "0000:00:02.0", "0x8086\n");
    BOOST_TEST(gpus() == "CUDA_VISIBLE_DEVICES");
    add_card(1, "0000:18:00.0", "0x8086\n");
    BOOST_TEST(gpus() == "ZE_AFFINITY_MASK 0");
    BOOST_TEST(gpus({{"ZE_AFFINITY_MASK", "0.0,0.1"}}) == "ZE_AFFINITY_MASK 0.0 0.1");
}

BOOST_FIXTURE_TEST_CASE(the_memory_limit_is_read_from_control_groups_of_either_version, FakeRoot) {
    put("proc/self/cgroup", "11:cpu,cpuacct:/other\n5:memory:/slurm/job_7/step_0\n1:name=systemd:/a:b\n");
    put("sys/fs/cgroup/memory/slurm/job_7/step_0/memory.limit_in_bytes", "9223372036854771712\n");
    put("sys/fs/cgroup/memory/slurm/job_7/memory.limit_in_bytes", "4096\n");
    BOOST_TEST(granted_memory(root) == 4096);
    put("proc/self/cgroup", "0::/job/step\n");
    put("sys/fs/cgroup/job/step/memory.max", "max\n");
    put("sys/fs/cgroup/job/memory.max", "8192\n");
    BOOST_TEST(granted_memory(root) == 8192);
}

BOOST_AUTO_TEST_CASE(a_step_has_its_own_node_and_a_task_has_no_batch_job) {
    const auto nodes_with = [](Environment more) {
        more.insert({{"SLURM_JOB_ID", "7"}, {"SLURM_JOB_NUM_NODES", "4"}});
        return enclosing_batch_job(more).value_or(EnclosingBatchJob{.nodes = 0}).nodes;
    };
    BOOST_TEST(nodes_with({}) == 4);
    BOOST_TEST(nodes_with({{"SLURM_STEP_ID", "0"}}) == 1);
    BOOST_TEST(nodes_with({{"SLURM_STEP_ID", "0"}, {"SLURM_PTY_PORT", "1"}}) == 4);
    BOOST_TEST(nodes_with({{"SLURM_STEP_ID", "4294967290"}}) == 4);
    BOOST_TEST(nodes_with({{"HTCGRID_JOB_ID", "1"}}) == 0);
}

BOOST_AUTO_TEST_SUITE_END()
