# Runs an array, a job whose process dies, and a job that is cancelled, with batchtools' own template for Slurm.
library(batchtools)

registry <- makeRegistry("registry")
registry$cluster.functions <- makeClusterFunctionsSlurm("slurm-simple", scheduler.latency = 0.1, fs.latency = 1)
registry$default.resources <- list(walltime = 300, memory = 500, ncpus = 1)

work <- function(number) {
    if (number == 3) quit(status = 3)
    if (number == 4) Sys.sleep(1000)
    paste(number * number, Sys.getenv("HTCGRID_TASK_INDEX"))
}
batchMap(work, 1:4)

submitJobs(data.frame(job.id = 1:2, chunk = 1), list(chunks.as.arrayjobs = TRUE))
stopifnot(waitForJobs(1:2, sleep = 0.2))
stopifnot(identical(reduceResultsList(1:2), list("1 1", "4 2")))

# batchtools calls a job expired if it has left the queue without a result.
submitJobs(3)
stopifnot(!waitForJobs(3, sleep = 0.2))
stopifnot(identical(findExpired()$job.id, 3L))

submitJobs(4)
while (nrow(findRunning(4)) == 0) Sys.sleep(0.2)
stopifnot(killJobs(4)$killed)
