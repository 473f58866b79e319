#!/usr/bin/env bash
# Runs a private cluster's node command on one node, until keeper.sh says stop, and leaves nothing behind.
# Usage: node.sh DIRECTORY
own=$1

# Kills the engine's processes and removes its scratch directory. Engines detach their processes, so they are
# found by a variable in their environment, or as descendants of a process that has it.
clean_up() {
    local round victims
    for round in 1 2 3 4 5; do
        victims=$(cat /proc/[0-9]*/stat | awk -v marked="$(grep -lzxF "HTCGRID_NODE_DIRECTORY=$scratch" /proc/[0-9]*/environ | cut -d/ -f3 | tr '\n' ' ')" '
            { pid = $1; sub(/.*\) /, ""); parent[pid] = $2 }
            END {
                for (i = split(marked, list); i > 0; i--) ours[list[i]] = 1
                for (pid in parent) {
                    for (up = pid; !(up in ours) && (up in parent) && hops++ < 1000000;) up = parent[up]
                    if (up in ours) print pid
                }
            }')
        [[ -n $victims ]] || break
        xargs kill -KILL <<<"$victims"
        ((round == 1)) || sleep 0.1
    done
    rm -rf "$scratch"
} 2>/dev/null

if [[ $2 == janitor ]]; then
    scratch=$3
    trap '' HUP INT TERM
    cat >/dev/null
    clean_up
    exit
fi

# The site's starter command may pass on no variables, so keeper.sh has saved them in a file.
# shellcheck source=/dev/null
. "$own/variables"
export HTCGRID_NODE=${SLURMD_NODENAME:-$(uname -n)}
read -r address _ < <(getent ahostsv4 "$(uname -n)" | awk '!/^127\./')
export HTCGRID_NODE_ADDRESS=${address:-127.0.0.1}
scratch=$(mktemp -d "${TMPDIR:-/tmp}/htcgrid-cluster-XXXXXXXX") || exit

# A scheduler may kill this script outright. The janitor runs in a session of its own, and cleans up when
# the pipe closes.
exec 9> >(exec >/dev/null 2>&1; setsid bash "$0" "$own" janitor "$scratch" <&0 &)
trap clean_up EXIT

is_wanted() { [[ -d $own && ! -e $own/stop ]]; }

echo "$HTCGRID_NODE $(uname -n) $HTCGRID_NODE_ADDRESS $HTCGRID_CPUS" >"$own/host.$HTCGRID_NODE"
until [[ -e $own/go ]]; do
    is_wanted || exit 0
    sleep 0.1
done
cd "$HTCGRID_CLUSTER" || exit
{
    HTCGRID_NODE_DIRECTORY=$scratch bash -e "$own/node" >"log/node.$HTCGRID_NODE" 2>&1 </dev/null ||
        echo $? >"$own/ended.$HTCGRID_NODE"
} 9>&- 2>/dev/null &
while is_wanted; do sleep 0.3; done
