# A profile for Snakemake 7: snakemake --profile THIS_DIRECTORY
cluster: submit
cluster-status: status
cluster-cancel: cancel
# 0 is no limit. Snakemake's own default would limit most jobs to 1000 MB.
default-resources: [mem_mb=0]
jobs: 1000
max-jobs-per-second: 100
max-status-checks-per-second: 100
latency-wait: 10
