# A profile for Snakemake 7: snakemake --profile THIS_DIRECTORY
cluster: submit {name} {threads} {resources.mem_mb} {resources.runtime}
cluster-status: status
cluster-cancel: cancel
# 0 is no limit.
default-resources: [mem_mb=0, runtime=0]
jobs: 1000
max-jobs-per-second: 100
max-status-checks-per-second: 100
latency-wait: 10
