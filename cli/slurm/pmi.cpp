#include "cli/slurm/pmi.hpp"

#include <unistd.h>

#include <fmt/core.h>

#include "libhtcgrid/base/text.hpp"

namespace htcgrid::slurm {

// This key tells MPI that all ranks are on one node.
PmiServer::PmiServer(int ranks)
    : ranks_{ranks}, values_{{"PMI_process_mapping", fmt::format("(vector,(0,1,{}))", ranks)}} {}

std::vector<PmiServer::Answer> PmiServer::receive(int rank, std::string_view line) {
    std::map<std::string, std::string> request;
    for (const std::string_view word : split(trim(line), ' ')) {
        if (const std::size_t equals = word.find('='); equals != std::string_view::npos)
            request[std::string{word.substr(0, equals)}] = word.substr(equals + 1);
    }
    if (request["cmd"] != "barrier_in") {
        const std::string reply = answer(rank, request);
        return reply.empty() ? std::vector<Answer>{} : std::vector<Answer>{{rank, reply + "\n"}};
    }
    std::vector<Answer> answers;
    if (++at_barrier_ < ranks_) return answers;
    at_barrier_ = 0;
    for (int waiting = 0; waiting < ranks_; ++waiting) answers.push_back({waiting, "cmd=barrier_out\n"});
    return answers;
}

std::string PmiServer::answer(int rank, std::map<std::string, std::string>& request) {
    const std::string& command = request["cmd"];
    if (command == "init") {
        active_.insert(rank);
        return fmt::format("cmd=response_to_init pmi_version=1 pmi_subversion=1 rc={}",
                           request["pmi_version"] == "1" ? 0 : -1);
    }
    if (command == "finalize") {
        active_.erase(rank);
        return "cmd=finalize_ack";
    }
    if (command == "put") {
        values_[request["key"]] = request["value"];
        return "cmd=put_result rc=0 msg=success";
    }
    if (command == "get") {
        const auto found = values_.find(request["key"]);
        return found == values_.end() ? "cmd=get_result rc=-1 msg=key_not_found value=unknown"
                                      : "cmd=get_result rc=0 msg=success value=" + found->second;
    }
    if (command == "get_maxes") return "cmd=maxes kvsname_max=256 keylen_max=64 vallen_max=1024";
    if (command == "get_appnum") return "cmd=appnum appnum=0";
    if (command == "get_my_kvsname") return fmt::format("cmd=my_kvsname kvsname=kvs_{}_0", ::getpid());
    if (command == "get_universe_size") return fmt::format("cmd=universe_size size={}", ranks_);
    // Apart from an abort, what is left is spawning and publishing, which a step cannot do.
    is_aborted_ = true;
    return "";
}

}  // namespace htcgrid::slurm
