#include "workflow/condor/unsupported.hpp"

#include <array>
#include <unordered_map>

#include "libhtcgrid/base/text.hpp"

namespace htcgrid::workflow {
namespace {

struct UnsupportedGroup {
    std::string_view names;
    UnsupportedCommand command;
};

// HTCondor also takes most commands under the name of their job attribute, with or without a + before it. So
// these names have no underscores and no +, and a command is compared in that form.
constexpr auto unsupported_groups = std::to_array<UnsupportedGroup>({
    {"containertargetdir containerservicenames dockernetworktype", {"start the container from a script"}},
    {"outputdestination", {"use transfer_output_remaps"}},
    {"checkpointexitcode successcheckpointexitcode", {"restart the program from a script"}},
    {"successexitcode jobsuccessexitcode", {"let a script exit with 0 in its place", true}},
    {"noopjob isnoopjob", {"mark the node NOOP", true}},
    {"hold", {"use --hold", true}},
    {"skipifdataflow", {"let a PRE script skip the node, with PRE_SKIP", true}},
    {"deferraltime", {"use --hold, and release the job at that time"}},
    {"cronminute cronhour crondayofmonth cronmonth crondayofweek", {"submit the job from cron"}},
    {"remoteinitialdir", {"use initialdir"}},
    {"onexithold", {"remove it, since a job that fails is kept for 'htcgrid retry'", true}},
    {"periodichold periodicremove periodicvacate", {"use allowed_execute_duration for a time limit", true}},
    {"onevictchecks", {"ask for enough in the first place"}},
    {"concurrencylimits concurrencylimitsexpr", {"use --max-running or --resource"}},
    {"transferplugins", {"fetch the files from a script"}},
    {"transfercommoninput commoninputfiles publicinputfiles", {"list the files in transfer_input_files"}},
    {"encryptinputfiles encryptoutputfiles", {"encrypt the files from a script"}},
    {"encryptexecutedirectory", {"encrypt the files from a script", true}},
    {"useoauthservices scitokensfile", {"name a file with the token in the job's environment"}},
    {"usescitokens usescitoken", {"name a file with the token in the job's environment", true}},
    {"wantioproxy", {"condor_chirp needs HTCondor, so use files on the shared file system", true}},
    {"tooldaemoncmd arcrte mountunderscratch primaryunixgroup stacksize", {"do that from a script"}},
    {"suspendjobatexec", {"do that from a script", true}},
    {"submitmatchdirectories", {"use 'matching files' or 'matching dirs'"}},
    {"submitallowduplicatematches submitfailemptymatches", {"use 'queue from' with a list", true}},
});

// These names are ordinary macros without the +, or commands that are honoured.
constexpr auto unsupported_attributes = std::to_array<UnsupportedGroup>({
    {"containerimage dockerimage", {"use container_image"}},
    {"wantdocker wantcontainer", {"use container_image", true}},
    {"precmd postcmd", {"run that from a script"}},
    {"cmd args arguments env environment iwd in out err jobuniverse transferinput transferoutput "
     "transferoutputremaps shouldtransferfiles whentotransferoutput transferexecutable preserverelativepaths "
     "transferin transferout transfererr onexitremove jobmaxretries x509userproxy",
     {"use the submit command that sets this attribute"}},
});

std::unordered_map<std::string, UnsupportedCommand> unsupported_by_name() {
    std::unordered_map<std::string, UnsupportedCommand> table;
    for (const auto& [names, command] : unsupported_groups) {
        for (const std::string_view name : split(names, ' '))
            table[std::string{name}] = table["my." + std::string{name}] = command;
    }
    for (const auto& [names, command] : unsupported_attributes) {
        for (const std::string_view name : split(names, ' ')) table["my." + std::string{name}] = command;
    }
    return table;
}

/// Whether the command asks for a resource of the pool's own. request_cpu and request_gpu are only typos.
bool is_custom_request(std::string_view name) {
    constexpr std::string_view prefix = "request_";
    if (!name.starts_with(prefix)) return false;
    name.remove_prefix(prefix.size());
    return name != "cpus" && name != "cpu" && name != "gpus" && name != "gpu" && name != "memory" &&
           name != "disk";
}

}  // namespace

std::optional<UnsupportedCommand> find_unsupported(std::string_view name) {
    static const auto table = unsupported_by_name();
    if (is_custom_request(name)) return UnsupportedCommand{"use --resource", true};
    const auto found = table.find(replace_all(name, "_", ""));
    return found == table.end() ? std::nullopt : std::optional{found->second};
}

}  // namespace htcgrid::workflow
