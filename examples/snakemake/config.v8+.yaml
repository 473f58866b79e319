# Snakemake 8 and later read this file in place of config.yaml. They need the package
# snakemake-executor-plugin-cluster-generic.
executor: cluster-generic
# Snakemake finds a command in this directory only if it is given without arguments.
cluster-generic-submit-cmd: submit
cluster-generic-status-cmd: status
cluster-generic-cancel-cmd: cancel
# 0 is no limit. Snakemake's own default would limit most jobs to 1000 MB.
default-resources: [mem_mb=0]
jobs: 1000
max-status-checks-per-second: 100
latency-wait: 10
