#!/usr/bin/env bash
# Holds one allocation of a campaign, and runs components in it as the director orders.
# site_directory.hpp lists the files through which they communicate. The agent stops components in time by
# itself, so no work is lost while the director is down.
# Usage: agent.sh DIRECTORY GRACE_MS POLL_SECONDS
set -u
base=$1 grace=$2 poll_interval=$3
[[ $base != \~/* ]] || base=$HOME/${base:2}
order=$base/order-$HTCGRID_JOB_ID

now() { date +%s%3N; }
is_alive() { kill -0 "$1" 2>/dev/null; }

# An mpiexec needs a moment to end its ranks on the other nodes.
end_group() {
    local tries
    kill -TERM -- "-$1" 2>/dev/null || return 0
    for ((tries = 0; tries < 30; tries++)); do is_alive "-$1" && sleep 0.1; done
    kill -KILL -- "-$1" 2>/dev/null
}

# Runs component $2 of leg $1, and asks it to stop at the time $3 at the latest.
run_component() {
    local leg=$base/$1 name=$2 began asked='' outcome='' pid status
    cd "$leg/$name" || exit
    began=$(now)
    set -m
    bash "../$name.run" >"../$name.log" 2>&1 </dev/null &
    pid=$!
    set +m
    while [[ -z $outcome ]] && is_alive $pid; do
        if [[ -e $leg/.kill || -e $order ]]; then
            outcome="was ended"
        elif [[ -n $asked ]]; then
            (($(now) - asked <= grace)) || outcome="did not stop within its grace time"
        elif [[ -e $leg/.stop ]] || (($(now) >= $3)); then
            asked=$(now)
            HTCGRID_PID=$pid bash "../$name.stop" >>"../$name.log" 2>&1 </dev/null &
        fi
        sleep "$poll_interval"
    done
    end_group $pid
    wait $pid
    status=$?
    began=$(($(now) - began))
    ((status == 0)) || outcome=${outcome:-exited with status $status}
    [[ -n $outcome ]] || outcome=$(bash "../$name.seal" 2>&1 | tail -1)
    echo "$began $outcome" >"../$name.draft" && mv "../$name.draft" "../$name.end"
    echo "ended $1 $name $began $outcome"
}

address_of() {
    local address
    read -r address _ < <(getent ahostsv4 "$1")
    echo "${address:-$HTCGRID_HOST}"
}

(umask 077 && mkdir -p "$base") || exit
# The directory must be ours, because anyone who can write to it can give orders.
[[ -O $base && ! -L $base ]] || { echo "$base is not our own directory" >&2; exit 1; }
addresses=("$HTCGRID_HOST")
while read -r host; do addresses+=("$(address_of "$host")"); done < <(uniq "$HTCGRID_MACHINE_FILE" | tail -n +2)
echo "ready ${addresses[*]}"

while sleep "$poll_interval"; do
    [[ -e $order ]] || continue
    wait # The components of an earlier leg see the new order too, and end.
    read -r leg stop_at names <"$order"
    rm -f "$order"
    for name in $names; do run_component "$leg" "$name" "$stop_at" 2>/dev/null & done
done
