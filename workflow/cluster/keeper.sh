#!/usr/bin/env bash
# Brings a private cluster up from the first node of its allocation, and takes it down again. It starts in a
# directory that holds the recipe's scripts, and prints the clients' variables once the engine is ready.
# Usage: keeper.sh SECONDS PATIENCE_SECONDS PORTS
lifetime=$1 patience=$2 ports=$3
set --

# The partition's directory is private to the owner, visible to all nodes, and removed with the partition.
export HTCGRID_CLUSTER=${HTCGRID_MACHINE_FILE%/*}/cluster
own=$HTCGRID_CLUSTER/.htcgrid logs=$HTCGRID_CLUSTER/log head='' starter=''

is_alive() { kill -0 "$1" 2>/dev/null; }

take_down() {
    local tries
    touch "$own/stop"
    [[ -z $head ]] || kill -KILL -- "-$head"
    for ((tries = 0; tries < 20; tries++)); do is_alive "$starter" && sleep 0.1; done
    rm -rf "$HTCGRID_CLUSTER"
} 2>/dev/null

give_up() {
    local log shown=0
    for log in "$logs"/{prepare,head,ready,starter} "$logs"/node.*; do
        if [[ -s $log ]] && ((shown++ < 8)); then printf -- '--- %s\n%s\n' "${log##*/}" "$(tail -n 20 "$log" | cut -c -1000)"; fi
    done
    echo "$*"
    exit 1
} >&2

check_health() {
    local ended
    [[ ! -e $own/stop ]] || exit 0
    [[ -z $head ]] || is_alive "$head" || give_up "the head command has ended"
    [[ $1 == starting ]] || return 0
    for ended in "$own"/ended.*; do
        [[ ! -s $ended ]] || give_up "the node command on ${ended##*/ended.} has exited with status $(<"$ended")"
    done
    is_alive "$starter" || give_up "the nodes could not be started"
    ((SECONDS < patience && SECONDS < lifetime - 3)) || give_up "it was not ready after ${SECONDS}s"
}

choose_ports() {
    local count=0 port taken
    taken=$(cat /proc/net/tcp /proc/net/tcp6 2>/dev/null)
    while ((count < ports)); do
        port=$((10000 + RANDOM % 22000))
        [[ $taken != *$(printf ':%04X ' $port)* ]] || continue
        taken+=$(printf ':%04X ' $port)
        export "HTCGRID_PORT_$((++count))=$port"
    done
}

(umask 077 && mkdir -p "$own" "$logs" && cp ./* "$own" && head -c 32 /dev/urandom | od -An -tx1 | tr -d ' \n' >"$own/secret") || exit
trap take_down EXIT
trap 'exit 143' TERM
cd "$HTCGRID_CLUSTER" || exit
export HTCGRID_SECRET_FILE=$own/secret HTCGRID_HOSTS_FILE=$own/hosts
choose_ports
for_clients=()
# shellcheck source=/dev/null
. "$own/settings" >&2
for name in $(compgen -e); do
    [[ $name =~ ^(SLURM|PBS_|COBALT_|(HOSTNAME|TMPDIR|PWD|SHLVL|_)$) ]] || printf 'export %s=%q\n' "$name" "${!name}"
done | (umask 077 && cat >"$own/variables")

set -m
sh -c "$HTCGRID_STARTER" sh /bin/bash "$own/node.sh" "$own" >"$logs/starter" 2>&1 </dev/null &
starter=$!
until (($(cat "$own"/host.* 2>/dev/null | wc -l) >= HTCGRID_NODES)); do
    check_health starting
    sleep 0.1
done
cat "$own"/host.* >"$HTCGRID_HOSTS_FILE"
timeout "$patience" bash -e "$own/prepare" >"$logs/prepare" 2>&1 || give_up "the prepare command has exited with status $?"
if [[ -s $own/head ]]; then
    bash -e "$own/head" >"$logs/head" 2>&1 </dev/null &
    head=$!
fi
set +m
touch "$own/go"
until timeout 30 bash -e "$own/ready" >"$logs/ready" 2>&1 </dev/null; do
    check_health starting
    sleep 0.3
done

for name in HTCGRID_CLUSTER "${for_clients[@]}"; do echo "variable $name $(printf %s "${!name}" | base64 -w0)"; done
echo ready
while ((SECONDS < lifetime - 4)); do
    check_health running
    sleep 0.5
done
