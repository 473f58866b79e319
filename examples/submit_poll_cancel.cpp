// Submits a search over many tasks, polls until one has an answer, and cancels the rest.
// Run `htcgrid up` first.
#include <chrono>
#include <iostream>

#include <htcgrid/client.hpp>

int main() {
    using namespace std::chrono_literals;
    try {
        htcgrid::Client client;
        const htcgrid::JobId job = client.submit({
            .command = {"sh", "-c", "if [ {} = 1 ]; then echo found it; else sleep 600; fi"},
            .array = {{.first = 1, .last = 100}},
            .name = "search",
        });

        htcgrid::JobStatus status = client.status(job);
        while (status.counts.done == 0 && !has_ended(status.state)) status = client.wait(job, 100ms);
        for (const htcgrid::TaskOutput& task : client.output(job).tasks) {
            std::cout << "task " << task.index << ": " << task.out;
        }

        client.cancel({job});
        status = client.wait(job);
        std::cout << status.counts.done << " done, " << status.counts.cancelled << " cancelled\n";
        return 0;
    } catch (const htcgrid::Error& error) {
        std::cerr << error.what() << '\n';
        return 1;
    }
}
