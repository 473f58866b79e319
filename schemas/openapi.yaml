# tests/e2e/test_openapi.py holds the server to this document, and says how to add a route.
openapi: 3.0.3
info:
  title: htcgrid
  version: '1'
  description: |
    Submit jobs of many tasks to an htcgrid gateway, follow them, and fetch their results.

    - Routes, fields and the words of enumerations are only ever added. Ignore a field that you do not know.
    - A request with a field that the gateway does not know is refused. A null there counts as left out.
    - Times are seconds since 1970, durations are seconds, and sizes are bytes.
    - A caller sees only their own jobs. Another's job is `not_found`. On the socket an administrator also gets
      the status, the tasks and the explanation of any job.
    - A route with `x-access: admin` is for an administrator on the socket. With `admin_on_page`, an administrator's
      login on the status page's loopback port will do too.
servers:
  - url: https://{host}:{port}
    description: The HTTPS port, for a token or an X.509 proxy.
    variables: {host: {default: localhost}, port: {default: '8443'}}
  - url: http://localhost
    description: The Unix socket, which is `run/api.sock` in a personal gateway's home.
security:
  - token: []
  - {}  # The socket's peer, or a proxy: OpenAPI 3.0 has a scheme for neither.
tags:
  - {name: jobs}
  - {name: files, description: Inputs and outputs that travel through the gateway.}
  - {name: sites, description: Where the nodes come from.}
  - {name: gateway}
  - {name: admin, description: What a site's administrators do.}
  - {name: logins, description: How a browser gets into the status page.}

paths:
  /v1/jobs:
    post:
      operationId: submitJob
      tags: [jobs]
      summary: Submit a job
      description: Once this is answered, the job is durable. Give it a `key` if you may have to resend it.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: '#/components/schemas/JobDescription'}
            example: {command: [echo, '{}'], lines: [a, b]}
      responses:
        '200': {$ref: '#/components/responses/Submitted'}
        default: {$ref: '#/components/responses/Failure'}
    get:
      operationId: listJobs
      tags: [jobs]
      summary: List jobs, newest first, without child jobs
      parameters:
        - {name: before, in: query, description: An id., schema: {type: integer, format: int64, minimum: 0}}
        - {name: unfinished, in: query, schema: {$ref: '#/components/schemas/Flag'}}
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/user'
        - $ref: '#/components/parameters/all_users'
      responses:
        '200': {$ref: '#/components/responses/Jobs'}
        default: {$ref: '#/components/responses/Failure'}
  /v1/search:
    get:
      operationId: searchJobs
      tags: [jobs]
      summary: Find your jobs by name, state or time of submission
      description: >-
        The newest comes first. Child jobs, and jobs that are `part_of` another, are left out.
      parameters:
        - {name: name, in: query, description: 'A part of the name, in any letter case.', schema: {type: string}}
        - {name: state, in: query, schema: {$ref: '#/components/schemas/State'}}
        - {name: since, in: query, schema: {type: integer, format: int64, minimum: 0, maximum: 100000000000}}
        - {name: until, in: query, schema: {type: integer, format: int64, minimum: 0, maximum: 100000000000}}
        - {name: before, in: query, description: An id., schema: {type: integer, format: int64, minimum: 0}}
        - {name: unfinished, in: query, schema: {$ref: '#/components/schemas/Flag'}}
        - $ref: '#/components/parameters/limit'
      responses:
        '200': {$ref: '#/components/responses/Jobs'}
        default: {$ref: '#/components/responses/Failure'}
  /v1/wait:
    post:
      operationId: waitForJobs
      tags: [jobs]
      summary: Wait for jobs to end or to change
      description: It answers once `until` holds or the time is up, so look at the jobs to see which.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                jobs: {type: array, maxItems: 10000, items: {$ref: '#/components/schemas/JobId'}}
                until:
                  type: string
                  description: All have ended, any has, or the sum of their versions differs from `version`.
                  enum: [all, any, change]
                  default: all
                version: {type: integer, format: int64, default: 0}
                timeout: {type: number, default: 0, description: More than 30 counts as 30.}
            example: {jobs: [1], timeout: 30}
      responses:
        '200': {$ref: '#/components/responses/Jobs'}
        default: {$ref: '#/components/responses/Failure'}
  /v1/listing:
    post:
      operationId: listJobsWithTasks
      tags: [jobs]
      summary: List many jobs with their tasks
      description: A reply has at most 50,000 entries of `tasks`. An empty list in the request matches everything.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                jobs: {type: array, items: {type: integer, format: int64}, description: Unknown ids are left out.}
                names: {$ref: '#/components/schemas/Words'}
                states:
                  type: array
                  description: Only tasks in these states are listed, and only jobs that have one.
                  items: {$ref: '#/components/schemas/State'}
                ended_within: {type: number, nullable: true, description: Leave out jobs that ended longer ago.}
                from:
                  type: object
                  nullable: true
                  description: The `next` of the previous reply.
                  additionalProperties: false
                  properties: &target
                    job: {type: integer, format: int64}
                    index: {type: integer, nullable: true}
            example: {states: [ready, running]}
      responses:
        '200':
          description: The jobs, in order of id. The last may go on in the next reply.
          content:
            application/json:
              schema:
                type: object
                required: [jobs, next]
                properties:
                  jobs: {type: array, items: {$ref: '#/components/schemas/ListedJob'}}
                  next: {type: object, nullable: true, required: [job, index], properties: *target}
        default: {$ref: '#/components/responses/Failure'}
  /v1/jobs/{job}:
    get:
      operationId: getJob
      tags: [jobs]
      summary: Show a job
      parameters:
        - $ref: '#/components/parameters/job'
        - {name: work, in: query, description: Fill in its `work`., schema: {$ref: '#/components/schemas/Flag'}}
      responses:
        '200':
          description: The job.
          content: {application/json: {schema: {$ref: '#/components/schemas/Job'}}}
        default: {$ref: '#/components/responses/Failure'}
  /v1/jobs/{job}/tasks:
    get:
      operationId: listTasks
      tags: [jobs]
      summary: List a job's tasks, by index
      parameters:
        - $ref: '#/components/parameters/job'
        - $ref: '#/components/parameters/from'
        - $ref: '#/components/parameters/limit'
        - {name: state, in: query, schema: {$ref: '#/components/schemas/State'}}
        - {name: work, in: query, description: Fill in each `work`., schema: {$ref: '#/components/schemas/Flag'}}
        - name: joined
          in: query
          description: Give the two attempts before and after a child job as one, which lasts as long as that job.
          schema: {$ref: '#/components/schemas/Flag'}
      responses:
        '200':
          description: A page of tasks.
          content: {application/json: {schema: {$ref: '#/components/schemas/TaskPage'}}}
        default: {$ref: '#/components/responses/Failure'}
    post:
      operationId: addTasks
      tags: [jobs]
      summary: Add tasks to an open job, or to the job of the calling task
      description: >-
        Once this is answered, the tasks are durable. Give it a `request_id` if you may have to resend it. A job
        that takes no more tasks answers with `conflict`.
      parameters: [$ref: '#/components/parameters/job']
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: '#/components/schemas/NewTasks'}
            example: {tasks: [{name: b, command: [echo, two], after: [a]}]}
      responses:
        '200':
          description: The first and the last index of the tasks. `created` is false if they had been added before.
          content:
            application/json:
              schema:
                type: object
                required: [id, first, last, created]
                properties:
                  id: {$ref: '#/components/schemas/JobId'}
                  first: {type: integer}
                  last: {type: integer}
                  created: {type: boolean}
        default: {$ref: '#/components/responses/Failure'}
  /v1/jobs/{job}/close:
    post:
      operationId: close
      tags: [jobs]
      summary: Let an open job end once its tasks have
      parameters: [$ref: '#/components/parameters/job']
      responses:
        '200': {$ref: '#/components/responses/Affected'}
        default: {$ref: '#/components/responses/Failure'}
  /v1/jobs/{job}/output:
    get:
      operationId: getOutput
      tags: [jobs]
      summary: Get what a job's tasks have printed, by index
      parameters:
        - $ref: '#/components/parameters/job'
        - $ref: '#/components/parameters/from'
        - {name: to, in: query, description: The last index., schema: {$ref: '#/components/schemas/Index'}}
        - name: unfinished
          in: query
          description: Include tasks that have not ended, rather than stop at the first.
          schema: {$ref: '#/components/schemas/Flag'}
        - name: long
          in: query
          description: >-
            What the page holds of a long stream: its `beginning` up to the setting `captured_output`, its last
            32K, or nothing if it is longer than that. Its `overflow` counts the rest.
          schema: {type: string, enum: [beginning, end, none], default: beginning}
      responses:
        '200':
          description: A page of output.
          content: {application/json: {schema: {$ref: '#/components/schemas/OutputPage'}}}
        default: {$ref: '#/components/responses/Failure'}
  /v1/jobs/{job}/events:
    get:
      operationId: listEvents
      tags: [jobs]
      summary: List the changes of state in a job, oldest first
      parameters:
        - $ref: '#/components/parameters/job'
        - {name: after, in: query, description: A `seq`., schema: {type: integer, format: int64, minimum: 0}}
        - $ref: '#/components/parameters/limit'
      responses:
        '200':
          description: The events.
          content:
            application/json:
              schema:
                type: object
                required: [events]
                properties: {events: {type: array, items: {$ref: '#/components/schemas/Event'}}}
        default: {$ref: '#/components/responses/Failure'}
  /v1/jobs/{job}/parents:
    get:
      operationId: listParents
      tags: [jobs]
      summary: List the other jobs that a job waits for, or has waited for
      parameters: [$ref: '#/components/parameters/job']
      responses:
        '200':
          description: The ids of those jobs that have not been purged, in ascending order.
          content:
            application/json:
              schema:
                type: object
                required: [parents]
                properties: {parents: {type: array, items: {type: integer, format: int64}}}
        default: {$ref: '#/components/responses/Failure'}
  /v1/jobs/{target}/why:
    get:
      operationId: explain
      tags: [jobs]
      summary: Say why a job or task waits or has failed, and what to do
      parameters: [$ref: '#/components/parameters/target']
      responses:
        '200':
          description: Words for a person, which may change.
          content:
            application/json: {schema: {type: object, required: [why], properties: {why: {type: string}}}}
        default: {$ref: '#/components/responses/Failure'}
  /v1/jobs/{job}/summary:
    get:
      operationId: getSummary
      tags: [jobs]
      summary: Sum up a job's failures and run times, as quickly for a large one as for a small
      description: Each request groups up to 5,000 more failed tasks. Repeat it until `ungrouped` is 0.
      parameters: [$ref: '#/components/parameters/job']
      responses:
        '200':
          description: The summary.
          content: {application/json: {schema: {$ref: '#/components/schemas/Summary'}}}
        default: {$ref: '#/components/responses/Failure'}
  /v1/jobs/{job}/graph:
    get:
      operationId: getGraph
      tags: [jobs]
      summary: Show which of a job's tasks wait for which
      parameters: [$ref: '#/components/parameters/job', $ref: '#/components/parameters/limit']
      responses:
        '200':
          description: The graph.
          content: {application/json: {schema: {$ref: '#/components/schemas/Graph'}}}
        default: {$ref: '#/components/responses/Failure'}
  /v1/jobs/{job}/grouped-graph:
    get:
      operationId: getGroupedGraph
      tags: [jobs]
      summary: Show a job's whole graph, with similar tasks in one group
      description: >-
        The first request for a job reads all of its tasks, and later ones read only what has changed.
      parameters:
        - $ref: '#/components/parameters/job'
      responses:
        '200':
          description: The graph.
          content: {application/json: {schema: {$ref: '#/components/schemas/GroupedGraph'}}}
        default: {$ref: '#/components/responses/Failure'}
  /v1/jobs/{job}/failures:
    get:
      operationId: listFailedTasks
      tags: [jobs]
      summary: List the tasks of one of the summary's groups of failures
      parameters:
        - $ref: '#/components/parameters/job'
        - {name: group, in: query, required: true, description: 'The `id` of the group.', schema: {type: string}}
        - {name: from, in: query, description: The lowest index., schema: {$ref: '#/components/schemas/Index'}}
        - $ref: '#/components/parameters/limit'
      responses:
        '200':
          description: The tasks, by index.
          content: {application/json: {schema: {$ref: '#/components/schemas/FailedTasks'}}}
        default: {$ref: '#/components/responses/Failure'}
  /v1/jobs/{job}/results:
    get:
      operationId: getResults
      tags: [jobs]
      summary: Get rows of the table that `htcgrid results --output` prints
      description: >-
        In place of an output of more than 32K, its cell says how to read it.
      parameters:
        - $ref: '#/components/parameters/job'
        - name: whole
          in: query
          description: Give each output whole. The request is then refused if one is longer than 1M.
          schema: {$ref: '#/components/schemas/Flag'}
        - {name: from, in: query, description: The lowest index., schema: {$ref: '#/components/schemas/Index'}}
        - {name: state, in: query, schema: {$ref: '#/components/schemas/State'}}
        - $ref: '#/components/parameters/limit'
      responses:
        '200':
          description: The rows.
          content: {application/json: {schema: {$ref: '#/components/schemas/Results'}}}
        default: {$ref: '#/components/responses/Failure'}
  /v1/jobs/{job}/description:
    get:
      operationId: getDescription
      tags: [jobs]
      summary: Describe a job's tasks again, as they would run now
      description: >-
        It is refused for a job of more than 200 tasks, for one whose indices are not 1, 2, 3 and so on, and for
        one with a task that a file of tasks cannot express.
      parameters:
        - $ref: '#/components/parameters/job'
      responses:
        '200':
          description: The tasks.
          content: {application/json: {schema: {$ref: '#/components/schemas/DescribedJob'}}}
        default: {$ref: '#/components/responses/Failure'}
  /v1/jobs/{job}/progress:
    put:
      operationId: reportProgress
      tags: [jobs]
      summary: Set the `progress` of a job's status, as a farm or a campaign does
      parameters:
        - $ref: '#/components/parameters/job'
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/ProgressReport'}}}
      responses:
        '200': {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /v1/jobs/{job}/campaign:
    parameters: [$ref: '#/components/parameters/job']
    get:
      operationId: getCampaign
      tags: [jobs]
      summary: Show what the campaign that this job directs has run where
      description: It has the last 1,000 legs. For any other job it is `not_found`.
      responses:
        '200':
          description: The latest report.
          content: {application/json: {schema: {$ref: '#/components/schemas/Campaign'}}}
        default: {$ref: '#/components/responses/Failure'}
    put:
      operationId: reportCampaign
      tags: [jobs]
      summary: Replace that report, as a campaign's director does
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/CampaignReport'}}}
      responses:
        '200': {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /v1/jobs/{target}/cancel:
    post:
      operationId: cancel
      tags: [jobs]
      summary: End tasks
      description: Their processes are gone once the job's `stopping` is 0.
      parameters: [$ref: '#/components/parameters/target']
      requestBody: &choice
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties: {tasks: {$ref: '#/components/schemas/TaskRange'}}
            example: {tasks: {first: 1, last: 10}}
      responses:
        '200': {$ref: '#/components/responses/Affected'}
        default: {$ref: '#/components/responses/Failure'}
  /v1/jobs/{target}/hold:
    post:
      operationId: hold
      tags: [jobs]
      summary: Keep tasks from starting
      parameters: [$ref: '#/components/parameters/target']
      requestBody: *choice
      responses:
        '200': {$ref: '#/components/responses/Affected'}
        default: {$ref: '#/components/responses/Failure'}
  /v1/jobs/{target}/release:
    post:
      operationId: release
      tags: [jobs]
      summary: Let held tasks start
      parameters: [$ref: '#/components/parameters/target']
      requestBody: *choice
      responses:
        '200': {$ref: '#/components/responses/Affected'}
        default: {$ref: '#/components/responses/Failure'}
  /v1/jobs/{target}/retry:
    post:
      operationId: retry
      tags: [jobs]
      summary: Run failed tasks again, and whatever their failure cancelled
      description: It is a `conflict` for a job with stages, and while a workflow's final node runs.
      parameters: [$ref: '#/components/parameters/target']
      requestBody:
        content:
          application/json:
            schema: {$ref: '#/components/schemas/TaskUpdate'}
            example: {reason: out_of_memory, changes: {resources: {memory: 8000000000}}}
      responses:
        '200': {$ref: '#/components/responses/Affected'}
        default: {$ref: '#/components/responses/Failure'}
  /v1/jobs/{target}/update:
    post:
      operationId: update
      tags: [jobs]
      summary: Change tasks that have not started, or have ended without success
      parameters: [$ref: '#/components/parameters/target']
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: '#/components/schemas/TaskUpdate'}
            example: {changes: {priority: 5}}
      responses:
        '200': {$ref: '#/components/responses/Affected'}
        default: {$ref: '#/components/responses/Failure'}
  /v1/jobs/{target}/purge:
    post:
      operationId: purge
      tags: [jobs]
      summary: Delete a job, or the stored output of one task
      description: It is a `conflict` until that has ended.
      parameters: [$ref: '#/components/parameters/target']
      responses:
        '200': {$ref: '#/components/responses/Affected'}
        default: {$ref: '#/components/responses/Failure'}

  /v1/jobs/{job}/purge-done:
    post:
      operationId: purgeDoneTasks
      tags: [jobs]
      summary: Delete the output, own descriptions and inline inputs of tasks that are done
      description: >-
        Their names and histories stay, but no new task can follow them. It takes at most 10,000 indices, and is a
        `conflict` if one of the tasks is not done.
      parameters:
        - $ref: '#/components/parameters/job'
        - {name: from, in: query, required: true, schema: {type: integer, minimum: 0}}
        - {name: to, in: query, required: true, schema: {type: integer, minimum: 0}}
      responses:
        '200': {$ref: '#/components/responses/Affected'}
        default: {$ref: '#/components/responses/Failure'}

  /v1/files/{digest}:
    parameters: [{name: digest, in: path, required: true, schema: {$ref: '#/components/schemas/Digest'}}]
    post:
      operationId: offerFile
      tags: [files]
      summary: Ask whether an input file is stored already
      responses:
        '200': {$ref: '#/components/responses/Stored'}
        default: {$ref: '#/components/responses/Failure'}
    put:
      operationId: putFilePiece
      tags: [files]
      summary: Store one piece of an input file
      description: Send the pieces in order. Each has 1,048,576 bytes, and the last has the rest.
      parameters:
        - name: size
          in: query
          description: Of the whole file; by default that of this piece.
          schema: {type: integer, format: int64, minimum: 0, maximum: 1099511627776}
        - $ref: '#/components/parameters/offset'
      requestBody: {content: {application/octet-stream: {schema: {type: string, format: binary}}}}
      responses:
        '200': {$ref: '#/components/responses/Stored'}
        default: {$ref: '#/components/responses/Failure'}
  /v1/delegations/{delegation}:
    parameters:
      - name: delegation
        in: path
        required: true
        description: The caller chooses this name, and gives it as a job's `delegation`.
        schema: {type: string, pattern: '^[\w.-]+$', maxLength: 255}
    post:
      operationId: requestProxy
      tags: [files]
      summary: Begin or renew the delegation of a proxy
      responses:
        '200':
          description: A certificate request, for the caller to sign as a proxy.
          content:
            application/json:
              schema: {type: object, required: [pem], properties: {pem: {type: string}}}
        default: {$ref: '#/components/responses/Failure'}
    put:
      operationId: putProxy
      tags: [files]
      summary: Complete a delegation. Running tasks get the new proxy within seconds
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [pem]
              properties: {pem: {type: string, description: 'The signed proxy, followed by its chain.'}}
      responses:
        '200': {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /v1/jobs/{target}/files:
    get:
      operationId: listFiles
      tags: [files]
      summary: List output files, a thousand at a time
      description: For more, ask `from` the last one's index and its `part` plus one, until there are none.
      parameters:
        - $ref: '#/components/parameters/target'
        - $ref: '#/components/parameters/from'
        - {name: part, in: query, schema: {type: integer, minimum: 0, default: 0}}
        - {name: undelivered, in: query, schema: {$ref: '#/components/schemas/Flag'}}
      responses:
        '200':
          description: The files, and with any the `directory` that the job was submitted with.
          content:
            application/json:
              schema:
                type: object
                required: [directory, files]
                properties:
                  directory: {$ref: '#/components/schemas/Bytes'}
                  files: {type: array, items: {$ref: '#/components/schemas/OutputFile'}}
        default: {$ref: '#/components/responses/Failure'}
  /v1/jobs/{target}/stream-files:
    get:
      operationId: listStreamFiles
      tags: [files]
      summary: List the files to which a task's last attempt has written its streams
      parameters:
        - $ref: '#/components/parameters/target'
      responses:
        '200':
          description: The files.
          content: {application/json: {schema: {$ref: '#/components/schemas/StreamFiles'}}}
        default: {$ref: '#/components/responses/Failure'}
  /v1/jobs/{target}/stream-piece:
    get:
      operationId: getStreamFilePiece
      tags: [files]
      summary: Get one piece of such a file, if it has a `size`
      parameters:
        - $ref: '#/components/parameters/target'
        - {name: stream, in: query, schema: {type: string, enum: [stdout, stderr], default: stdout}}
        - $ref: '#/components/parameters/offset'
      responses:
        '200':
          description: At most 1 MiB. It is empty past the end.
          content: {application/octet-stream: {schema: {type: string, format: binary}}}
        default: {$ref: '#/components/responses/Failure'}
  /v1/jobs/{target}/piece:
    get:
      operationId: getFilePiece
      tags: [files]
      summary: Get one piece of a task's output file or stream
      description: >-
        It starts at any `offset`. The `part` 1 is standard output and 2 is standard error, which can be read while
        the task runs. A bare job stands for its task 1.
      parameters:
        - $ref: '#/components/parameters/target'
        - {name: attempt, in: query, schema: {type: integer, minimum: 0, default: 1}}
        - {name: part, in: query, required: true, schema: {type: integer, minimum: 0}}
        - $ref: '#/components/parameters/offset'
      responses:
        '200':
          description: At most 1,048,576 bytes.
          content: {application/octet-stream: {schema: {type: string, format: binary}}}
        default: {$ref: '#/components/responses/Failure'}
  /v1/jobs/{job}/delivered:
    post:
      operationId: markDelivered
      tags: [files]
      summary: Mark output files as fetched
      description: >-
        A job does not expire until all its output files and long output are marked. The parts 1 and 2 stand for
        the files on a node that hold the rest of standard output and standard error.
      parameters: [$ref: '#/components/parameters/job']
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              description: As they were listed. Only each one's `index`, `attempt` and `part` count.
              additionalProperties: false
              properties:
                directory: {$ref: '#/components/schemas/Bytes'}
                files:
                  type: array
                  items:
                    type: object
                    additionalProperties: false
                    properties: &output-file
                      index: {type: integer}
                      attempt: {type: integer}
                      part: {type: integer, description: Its number among the task's files.}
                      name: {$ref: '#/components/schemas/Bytes'}
                      size: {type: integer, format: int64}
                      executable: {type: boolean}
                      succeeded: {type: boolean, description: The attempt that made it did.}
      responses:
        '200': {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}

  /v1/sites:
    get:
      operationId: listSites
      tags: [sites]
      summary: List the sites
      responses:
        '200':
          description: The sites.
          content:
            application/json:
              schema:
                type: object
                required: [sites]
                properties: {sites: {type: array, items: {$ref: '#/components/schemas/Site'}}}
        default: {$ref: '#/components/responses/Failure'}
  /v1/sites/{site}:
    parameters: [$ref: '#/components/parameters/site']
    put:
      operationId: defineSite
      tags: [sites]
      summary: Add a site, or replace all its settings
      description: It is used once it is `checked`. One from the settings file is a `conflict`.
      x-access: admin
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: '#/components/schemas/SiteDefinition'}
            example: {scheduler: slurm, nodes: 4, time: 7200}
      responses:
        '200': {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
    delete:
      operationId: removeSite
      tags: [sites]
      summary: Remove a site, and let its running tasks finish
      x-access: admin
      responses:
        '200': {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /v1/sites/{site}/example:
    get:
      operationId: getSiteExample
      tags: [sites]
      summary: Show what the site's scheduler is given for a partition of the usual size
      parameters: [$ref: '#/components/parameters/site']
      responses:
        '200':
          description: What `htcgrid site show` prints.
          content:
            application/json:
              schema:
                type: object
                required: [command, options, job_script, node_script]
                properties:
                  command: {$ref: '#/components/schemas/Words'}
                  options:
                    type: array
                    items:
                      type: object
                      required: [name, words, used]
                      properties:
                        name: {type: string, description: The site's setting `omit` takes this name.}
                        words: {$ref: '#/components/schemas/Words'}
                        used: {type: boolean}
                  job_script: {$ref: '#/components/schemas/Bytes'}
                  node_script: {$ref: '#/components/schemas/Bytes'}
        default: {$ref: '#/components/responses/Failure'}
  /v1/sites/{site}/test:
    post:
      operationId: testSite
      tags: [sites]
      summary: Submit the job of `htcgrid site test`
      parameters: [$ref: '#/components/parameters/site']
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties: {project: {$ref: '#/components/schemas/Label'}}
      responses:
        '200': {$ref: '#/components/responses/Submitted'}
        default: {$ref: '#/components/responses/Failure'}
  /v1/resources:
    get:
      operationId: listPools
      tags: [sites]
      summary: List the pools, and how much of each is in use
      responses:
        '200':
          description: The pools.
          content:
            application/json:
              schema:
                type: object
                required: [resources]
                properties:
                  resources:
                    type: array
                    items:
                      type: object
                      required: [name, amount, used]
                      properties: {name: {type: string}, amount: {type: number}, used: {type: number}}
        default: {$ref: '#/components/responses/Failure'}
  /v1/resources/{pool}:
    parameters: [$ref: '#/components/parameters/pool']
    put:
      operationId: setPool
      tags: [sites]
      summary: Make a pool, or change its amount
      x-access: admin
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [amount]
              properties: {amount: {type: number, minimum: 0, maximum: 1000000000}}
      responses:
        '200': {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
    delete:
      operationId: removePool
      tags: [sites]
      summary: Remove a pool. Tasks that need it wait until it is set again
      x-access: admin
      responses:
        '200': {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /v1/partitions:
    get:
      operationId: listPartitions
      tags: [sites]
      summary: List the partitions that may run the caller's tasks, or for an administrator all
      parameters:
        - name: ended
          in: query
          description: Begin with so many that have ended.
          schema: {type: integer, minimum: 0, maximum: 10000, default: 0}
      responses:
        '200':
          description: The partitions.
          content:
            application/json:
              schema:
                type: object
                required: [partitions]
                properties: {partitions: {type: array, items: {$ref: '#/components/schemas/Partition'}}}
        default: {$ref: '#/components/responses/Failure'}
  /v1/tickets:
    post:
      operationId: issueTicket
      tags: [sites]
      summary: Make a partition for launchers that you start yourself
      x-access: local
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                project: {type: string, nullable: true, maxLength: 255, description: By default any.}
                mode: {$ref: '#/components/schemas/AnyMode'}
                time: {type: number, minimum: 0, exclusiveMinimum: true, maximum: 315360000, default: 86400}
                address: {type: string, description: What the nodes call a personal gateway's machine.}
      responses:
        '200': &issued-ticket
          description: The partition, and the secret text of the file that `htcgrid-launcher` takes.
          content:
            application/json:
              schema:
                type: object
                required: [partition, ticket]
                properties: {partition: {type: integer, format: int64}, ticket: {type: string}}
        default: {$ref: '#/components/responses/Failure'}
  /v1/tickets/{partition}:
    delete:
      operationId: revokeTicket
      tags: [sites]
      summary: Revoke a ticket, and end its partition
      parameters: [{name: partition, in: path, required: true, schema: {type: integer, format: int64}}]
      responses:
        '200': {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /v1/allocations:
    post:
      operationId: putAllocation
      tags: [sites]
      summary: Make a partition of the batch job that the caller runs in, or change its sites
      description: '`htcgrid run` uses this inside a batch job. Only a personal gateway has it.'
      x-access: admin
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [secret]
              properties:
                batch_job: {type: string, description: 'Its scheduler, number and cluster.'}
                secret:
                  type: string
                  pattern: '^[A-Za-z0-9]+$'
                  description: The caller chooses it, and gives the same one to change the partition.
                sites:
                  type: array
                  items: {type: string}
                  description: Its launchers take only the jobs of these sites, and leave when none is left.
                nodes: {type: integer, minimum: 1, maximum: 1000000, default: 1}
                time: {type: number, nullable: true, minimum: 0, exclusiveMinimum: true, maximum: 315360000}
                address: {type: string, description: What the nodes call the gateway's machine.}
      responses:
        '200': *issued-ticket
        default: {$ref: '#/components/responses/Failure'}
  /v1/allocations/{partition}:
    delete:
      operationId: endAllocation
      tags: [sites]
      summary: End such a partition, if it has no task or its batch job is known to have ended
      x-access: admin
      parameters:
        - {name: partition, in: path, required: true, schema: {type: integer, format: int64}}
        - name: confirmed
          in: query
          description: It is 1 if the scheduler has confirmed the end, so that its tasks can start again at once.
          schema: {type: integer, minimum: 0, maximum: 1, default: 0}
      responses:
        '200': {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /v1/usage:
    get:
      operationId: getUsage
      tags: [sites]
      summary: Add up the caller's core-hours, or for an administrator everybody's
      parameters:
        - {name: within, in: query, description: The last seconds., schema: {type: integer, minimum: 0}}
        - {name: site, in: query, schema: {type: string}}
        - $ref: '#/components/parameters/user'
        - $ref: '#/components/parameters/all_users'
      responses:
        '200':
          description: A row for each user and project.
          content:
            application/json:
              schema:
                type: object
                required: [usage]
                properties: {usage: {type: array, items: {$ref: '#/components/schemas/Usage'}}}
        default: {$ref: '#/components/responses/Failure'}

  /v1/info:
    get:
      operationId: getInfo
      tags: [gateway]
      summary: Show the gateway, as `htcgrid info` does
      parameters:
        - {name: disk, in: query, description: Measure the `disk`., schema: {$ref: '#/components/schemas/Flag'}}
      responses:
        '200':
          description: The gateway.
          content: {application/json: {schema: {$ref: '#/components/schemas/Info'}}}
        default: {$ref: '#/components/responses/Failure'}
  /v1/load:
    get:
      operationId: getLoad
      tags: [gateway]
      summary: Show anybody how busy the gateway is
      security: []
      responses:
        '200':
          description: The load.
          content: {application/json: {schema: {$ref: '#/components/schemas/Load'}}}
        default: {$ref: '#/components/responses/Failure'}
  /metrics:
    get:
      operationId: getMetrics
      tags: [gateway]
      summary: Show anybody the load and the gateway's health, for Prometheus
      security: []
      responses:
        '200':
          description: Prometheus's text format, version 0.0.4.
          content: {text/plain: {schema: {type: string}}}
        default: {$ref: '#/components/responses/Failure'}
  /health:
    get:
      operationId: getHealth
      tags: [gateway]
      summary: Succeed whenever the process serves requests
      security: []
      responses:
        '200': {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /ready:
    get:
      operationId: getReadiness
      tags: [gateway]
      summary: Succeed if the database answers this gateway
      security: []
      responses:
        '200': {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /v1/history:
    get:
      operationId: getHistory
      tags: [gateway]
      summary: Show how busy the whole gateway has been
      parameters:
        - name: within
          in: query
          description: The last seconds.
          schema: {type: integer, minimum: 1, maximum: 86400, default: 3600}
      responses:
        '200':
          description: About 120 even steps.
          content: {application/json: {schema: {$ref: '#/components/schemas/History'}}}
        default: {$ref: '#/components/responses/Failure'}
  /v1/account:
    get:
      operationId: getAccount
      tags: [gateway]
      summary: Show the account that the caller's tasks run as
      responses:
        '200':
          description: Its name and directories, and the `location` where htcgrid is installed.
          content:
            application/json:
              schema:
                type: object
                required: [name, home, scratch, location, digest_key]
                properties:
                  name: {type: string}
                  home: {$ref: '#/components/schemas/Bytes'}
                  scratch: {$ref: '#/components/schemas/Bytes'}
                  location: {$ref: '#/components/schemas/Bytes'}
                  digest_key:
                    type: string
                    description: The account's own key for the digests of variables in a workflow's plan.
        default: {$ref: '#/components/responses/Failure'}
  /v1/tokens:
    post:
      operationId: createToken
      tags: [gateway]
      summary: Make a token that stands for the caller
      x-access: local
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                name: {type: string, maxLength: 255, description: One that is taken is a `conflict`.}
                lifetime:
                  {type: number, nullable: true, minimum: 0, exclusiveMinimum: true, maximum: 315360000}
            example: {name: laptop, lifetime: 86400}
      responses:
        '200':
          description: The token. Only this reply has its secret.
          content: {application/json: {schema: {$ref: '#/components/schemas/Token'}}}
        default: {$ref: '#/components/responses/Failure'}
    get:
      operationId: listTokens
      tags: [gateway]
      summary: List the caller's tokens
      responses:
        '200':
          description: The tokens.
          content:
            application/json:
              schema:
                type: object
                required: [tokens]
                properties: {tokens: {type: array, items: {$ref: '#/components/schemas/Token'}}}
        default: {$ref: '#/components/responses/Failure'}
  /v1/tokens/{token}:
    delete:
      operationId: revokeToken
      tags: [gateway]
      summary: Revoke a token, by its id
      parameters: [{name: token, in: path, required: true, schema: {type: integer, format: int64}}]
      responses:
        '200': {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}

  /v1/links:
    post:
      operationId: makeLink
      tags: [logins]
      summary: Make a code that logs the caller in once, as `htcgrid web` does
      description: The page takes it as `/#code=CODE`. It is `forbidden` to a caller who shows a login.
      responses:
        '200':
          description: The code.
          content:
            application/json:
              schema:
                type: object
                required: [code, expires, port]
                properties:
                  code: {type: string}
                  expires: {type: number}
                  port:
                    type: integer
                    nullable: true
                    description: The page's, on the gateway's loopback. Null over HTTPS, which has the page too.
        default: {$ref: '#/components/responses/Failure'}
  /v1/login:
    post:
      operationId: logIn
      tags: [logins]
      summary: Trade a link's code for a login
      description: A code that is unknown, used or expired is `forbidden`.
      security: []
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, additionalProperties: false, properties: {code: {type: string}}}
      responses:
        '200':
          description: The login. Its `token` is a bearer token for this port, on loopback until it closes.
          content:
            application/json:
              schema:
                type: object
                required: [token, user, expires, admin]
                properties:
                  token: {type: string}
                  user: {type: string}
                  expires: {type: number}
                  admin: {type: boolean, description: It may use the routes that are marked `admin_on_page`.}
        default: {$ref: '#/components/responses/Failure'}
  /v1/logout:
    post:
      operationId: logOut
      tags: [logins]
      summary: End the login that is shown, or without one all the caller's logins and links
      responses:
        '200': {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}

  /v1/drafts/{form}:
    get:
      operationId: getDraft
      tags: [logins]
      summary: Get what you have last typed into a form of the status page
      parameters:
        - {name: form, in: path, required: true, schema: {type: string, enum: [job, workflow]}}
      responses:
        '200':
          description: The draft. Its text is empty if there is none.
          content: {application/json: {schema: {$ref: '#/components/schemas/Draft'}}}
        default: {$ref: '#/components/responses/Failure'}
    put:
      operationId: putDraft
      tags: [logins]
      summary: Replace that draft
      parameters:
        - {name: form, in: path, required: true, schema: {type: string, enum: [job, workflow]}}
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/NewDraft'}}}
      responses:
        '200': {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /v1/admin/jobs/{job}/cancel:
    parameters: [$ref: '#/components/parameters/job']
    post:
      operationId: cancelAsAdmin
      tags: [admin]
      summary: Cancel anybody's job
      x-access: admin
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/AdminReason'}}}
      responses:
        '200': {$ref: '#/components/responses/Affected'}
        default: {$ref: '#/components/responses/Failure'}
  /v1/admin/jobs/{job}/hold:
    parameters: [$ref: '#/components/parameters/job']
    post:
      operationId: holdAsAdmin
      tags: [admin]
      summary: Hold anybody's job, so that its owner cannot release it
      x-access: admin
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/AdminReason'}}}
      responses:
        '200': {$ref: '#/components/responses/Affected'}
        default: {$ref: '#/components/responses/Failure'}
  /v1/admin/jobs/{job}/release:
    parameters: [$ref: '#/components/parameters/job']
    post:
      operationId: releaseAsAdmin
      tags: [admin]
      summary: Release anybody's job
      x-access: admin
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/AdminReason'}}}
      responses:
        '200': {$ref: '#/components/responses/Affected'}
        default: {$ref: '#/components/responses/Failure'}
  /v1/admin/status:
    get:
      operationId: getAdminStatus
      tags: [admin]
      summary: Show the closure, the drains and the bans
      x-access: admin_on_page
      responses:
        '200':
          description: What is in force.
          content: {application/json: {schema: {$ref: '#/components/schemas/AdminStatus'}}}
        default: {$ref: '#/components/responses/Failure'}
  /v1/admin/ban:
    post:
      operationId: ban
      tags: [admin]
      summary: Refuse an account or a certificate, and end its work
      x-access: admin_on_page
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/BanRequest'}}}
      responses:
        '200':
          description: What it has ended.
          content: {application/json: {schema: {$ref: '#/components/schemas/BanOutcome'}}}
        default: {$ref: '#/components/responses/Failure'}
  /v1/admin/unban:
    post:
      operationId: unban
      tags: [admin]
      summary: Lift a ban
      x-access: admin_on_page
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/BanRequest'}}}
      responses:
        '200': {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /v1/admin/drain:
    post:
      operationId: drain
      tags: [admin]
      summary: Start no more tasks on the gateway, a site or a node
      x-access: admin_on_page
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/DrainRequest'}}}
      responses:
        '200': {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /v1/admin/close:
    post:
      operationId: closeGateway
      tags: [admin]
      summary: Refuse new jobs, with the status 409
      x-access: admin
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/AdminReason'}}}
      responses:
        '200': {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /v1/admin/resume:
    post:
      operationId: resume
      tags: [admin]
      summary: End a drain, and for the gateway also its closure
      x-access: admin_on_page
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/DrainRequest'}}}
      responses:
        '200': {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /v1/admin/reload:
    post:
      operationId: reload
      tags: [admin]
      summary: Make every service read its settings again
      description: If this gateway's file is bad, nothing changes.
      x-access: admin
      responses:
        '200': {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /v1/admin/access:
    post:
      operationId: listAccess
      tags: [admin]
      summary: List tokens, tickets and logins
      x-access: admin
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/AccessFilter'}}}
      responses:
        '200':
          description: Those that match.
          content: {application/json: {schema: {$ref: '#/components/schemas/AccessList'}}}
        default: {$ref: '#/components/responses/Failure'}
  /v1/admin/revoke:
    post:
      operationId: revokeAccess
      tags: [admin]
      summary: Revoke tokens, tickets and logins
      description: The body must name a user, or a kind and an id.
      x-access: admin
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/AccessFilter'}}}
      responses:
        '200':
          description: Those that were revoked.
          content: {application/json: {schema: {$ref: '#/components/schemas/AccessList'}}}
        default: {$ref: '#/components/responses/Failure'}
  /v1/admin/shares:
    get:
      operationId: listShares
      tags: [admin]
      summary: List the shares, and what is in use
      x-access: admin
      responses:
        '200':
          description: The shares, and the users who use anything.
          content: {application/json: {schema: {$ref: '#/components/schemas/ShareList'}}}
        default: {$ref: '#/components/responses/Failure'}
    put:
      operationId: putShare
      tags: [admin]
      summary: Make or replace a share
      x-access: admin
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/ShareRequest'}}}
      responses:
        '200': {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /v1/admin/shares/remove:
    post:
      operationId: removeShare
      tags: [admin]
      summary: Remove a share
      x-access: admin
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/ShareHolder'}}}
      responses:
        '200': {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Failure'}
  /v1/admin/audit:
    post:
      operationId: readAuditLog
      tags: [admin]
      summary: Read the audit log, oldest entry first
      x-access: admin
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/AuditQuery'}}}
      responses:
        '200':
          description: At most 10,000 entries.
          content: {application/json: {schema: {$ref: '#/components/schemas/AuditPage'}}}
        default: {$ref: '#/components/responses/Failure'}
  /v1/admin/accounting:
    post:
      operationId: readAccounting
      tags: [admin]
      summary: List what each job has used, in the order of their ends
      x-access: admin
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/AccountingQuery'}}}
      responses:
        '200':
          description: At most 10,000 records.
          content: {application/json: {schema: {$ref: '#/components/schemas/AccountingPage'}}}
        default: {$ref: '#/components/responses/Failure'}

components:
  securitySchemes:
    token:
      type: http
      scheme: bearer
      description: |
        From `htcgrid token create`, or a grid token whose scopes allow the operation (docs/grid/users.md).
        Without one, the caller is known on the socket from the kernel, and over
        HTTPS from an X.509 proxy or certificate in the TLS handshake. Nobody else is served, except by the
        operations whose `security` is empty. The status page's port on loopback takes only a login, which it
        also wants for the load.

        An operation with `x-access: local` is served only on the socket. One with `x-access: admin` is too,
        and only to the gateway's administrators.

  parameters:
    job: {name: job, in: path, required: true, schema: {$ref: '#/components/schemas/JobId'}}
    target:
      name: target
      in: path
      required: true
      description: A job, such as `7`, or one of its tasks, such as `7.3`.
      schema: {type: string, pattern: '^[0-9]+(\.[0-9]+)?$'}
    site:
      {name: site, in: path, required: true, schema: {type: string, pattern: '^[\w-][\w.-]*$', maxLength: 60}}
    pool:
      {name: pool, in: path, required: true, schema: {type: string, pattern: '^[a-z][a-z0-9_.-]*$', maxLength: 60}}
    from: {name: from, in: query, description: The first index., schema: {$ref: '#/components/schemas/Index'}}
    limit: {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 10000, default: 1000}}
    user: {name: user, in: query, description: An administrator names another user., schema: {type: string}}
    all_users: {name: all_users, in: query, description: For administrators., schema: {$ref: '#/components/schemas/Flag'}}
    offset: {name: offset, in: query, schema: {type: integer, format: int64, minimum: 0, default: 0}}

  responses:
    Failure:
      description: |
        The request was not carried out. The `error` names the cause and any remedy, for a person.

        | Status | Kind | Meaning |
        |---|---|---|
        | 400 | `invalid` | The request is malformed, or can never be met |
        | 403 | `forbidden` | The caller is unknown, or may not do this |
        | 404 | `not_found` | There is no such thing, or it is somebody else's |
        | 409 | `conflict` | It does not suit the present state |
        | 413 | `too_large` | It is past a limit |
        | 500 | `internal` | The gateway is at fault |
        | 503 | `unavailable` | The database is away, or the caller is too quick: try again |
      content:
        application/json:
          schema:
            type: object
            required: [kind, error, subject, cause, remedy]
            properties:
              kind:
                type: string
                enum: [invalid, too_large, not_found, conflict, forbidden, unavailable, internal]
              error: {type: string}
              subject: {type: string, description: What the `error` is about. It may be empty.}
              cause: {type: string}
              remedy: {type: string, description: It may be empty.}
    Done:
      description: It is done.
      content: {application/json: {schema: {type: object}}}
    Submitted:
      description: The job.
      content:
        application/json:
          schema:
            type: object
            required: [id, created, reused]
            properties:
              reused: {type: integer, format: int64, description: The results that `resume` has taken.}
              id: {$ref: '#/components/schemas/JobId'}
              created: {type: boolean, description: False if its key had been used before.}
    Jobs:
      description: The jobs.
      content:
        application/json:
          schema:
            type: object
            required: [jobs]
            properties: {jobs: {type: array, items: {$ref: '#/components/schemas/Job'}}}
    Affected:
      description: How many `tasks` were affected. After a purge, the `overflow` files are yours to delete.
      content:
        application/json:
          schema:
            type: object
            required: [tasks, overflow, started]
            properties:
              started: {type: integer, format: int64, description: 'Tasks that an update has left, as nodes have them.'}
              tasks: {type: integer, format: int64}
              overflow: {type: array, items: {$ref: '#/components/schemas/Overflow'}}
    Stored:
      description: Whether the whole file is stored.
      content:
        application/json: {schema: {type: object, required: [stored], properties: {stored: {type: boolean}}}}

  schemas:
    Bytes:
      description: A string, or for what is not UTF-8 its bytes in base64.
      oneOf: [type: string, $ref: '#/components/schemas/Base64']
    Base64:
      type: object
      required: [base64]
      properties: {base64: {type: string, format: byte}}
    Words: {type: array, items: {$ref: '#/components/schemas/Bytes'}}
    Label: {type: string, maxLength: 255, description: At most 255 bytes.}
    Digest: {type: string, pattern: '^[0-9a-f]{64}$', description: A file's SHA-256.}
    Flag: {type: integer, enum: [0, 1], default: 0}
    JobId: {type: integer, format: int64, minimum: 1}
    Index: {type: integer, minimum: 0, maximum: 2147483647, description: A task's number in its job.}
    State: {type: string, enum: [held, waiting, ready, running, done, failed, cancelled]}
    Reason:
      type: string
      nullable: true
      description: Why a task or an attempt ended without success. docs/reference/jobs.md explains each.
      enum: [exit, signal, could_not_start, time_limit, out_of_memory, output, launcher_lost,
             launcher_stopped, cancelled, dependency, failure_limit, null]
    Mode: {type: string, enum: [vn, co], description: Tasks share a node (`vn`) or have one each (`co`).}
    AnyMode: {type: string, nullable: true, enum: [vn, co, null], description: Null for either.}

    JobDescription:
      type: object
      description: |
        What `htcgrid submit --dry-run` prints. It needs a `command`, a `shell`, `commands` or `tasks`, unless it is
        `open`. It takes at most one of `array`, `lines`, `commands` and `tasks`. With none of those it is one task,
        of index 1. An empty `array` or `lines` counts as absent, so check that your list has entries before you send it.

        | Field | Meaning |
        |---|---|
        | `command` | The program and its arguments. No shell is involved |
        | `shell` | A command for bash, in place of `command`. The value of `{}` stays text, inside or outside any quotes. A line that has no `{}` becomes its last argument |
        | `lines` | A task for each, numbered from 1. The line replaces `{}` in arguments and paths |
        | `commands` | A task for each command for bash, in place of `command` |
        | `tasks` | Tasks that differ from each other, numbered from 1. The job's other fields are their defaults |
        | `project`, `site` | The account to charge, and the only site to run at |
        | `key` | Submissions with the same key are one job. It is a `conflict` if they differ in command, tasks, given variables, directory, files, `sources`, resources or retries |
        | `environment` | Each is `NAME=VALUE`; an object of names and values is taken too. One that htcgrid sets itself, such as `HTCGRID_JOB_ID`, is `invalid` |
        | `inherited` | The names in `environment` that were merely inherited. They do not count for the `key` |
        | `directory` | Where tasks run. It is absolute, and by default the owner's home |
        | `stdin`, `stdout`, `stderr` | Paths. By default the input is empty, and the output is captured |
        | `outputs` | Relative paths of files to store when a task ends |
      additionalProperties: false
      anyOf: [required: [command], required: [shell], required: [commands], required: [tasks], required: [open]]
      properties:
        command: {$ref: '#/components/schemas/Words'}
        array: &array
          type: array
          description: A task for each index, which replaces `{}` in arguments and paths.
          maxItems: 100000
          items:
            type: object
            description: The indices `first`, `first` + `step`, and so on up to `last`.
            additionalProperties: false
            properties: &range
              first: {type: integer, minimum: 0, default: 1}
              last: {type: integer, minimum: 0, default: 1}
              step: {type: integer, minimum: 1, default: 1}
        lines: {$ref: '#/components/schemas/Words'}
        commands: {$ref: '#/components/schemas/Words'}
        name: {$ref: '#/components/schemas/Label'}
        project: {$ref: '#/components/schemas/Label'}
        site: {$ref: '#/components/schemas/Label'}
        key: {$ref: '#/components/schemas/Label'}
        resources:
          type: object
          description: >
            What each task needs on each of its nodes. Any other field is a named resource or a pool, as in
            `"solver":1`. A request that no node or pool could meet is `invalid`.
          additionalProperties: &amount {type: number, minimum: 0, maximum: 1000000000}
          properties: &resources
            cpus: {type: integer, minimum: 1, maximum: 1000000, default: 1}
            memory: {type: integer, format: int64, minimum: 0, default: 0, description: 0 for no limit.}
            gpus:
              type: number
              minimum: 0
              maximum: 1000000000
              default: 0
              description: A whole number, or a fraction of one GPU.
            time: {type: number, minimum: 0, maximum: 315360000, default: 0, description: 0 for no limit.}
            mode: {$ref: '#/components/schemas/Mode'}
            nodes: {type: integer, minimum: 1, maximum: 1000000, default: 1}
            ranks:
              type: integer
              minimum: 0
              default: 0
              description: MPI ranks on each node, which must divide `cpus`. 0 means one for each core.
        pin: {type: boolean, default: false, description: Bind each task to its cores.}
        priority:
          {type: integer, minimum: -1000000, maximum: 1000000, default: 0, description: Higher goes first.}
        retries: {type: integer, minimum: 0, maximum: 1000, default: 0}
        max_failures:
          {type: integer, nullable: true, minimum: 1, maximum: 10000000, description: Then cancel the rest.}
        max_running: {type: integer, nullable: true, minimum: 1}
        hold: {type: boolean, default: false, description: Start nothing before a release.}
        after:
          type: array
          description: Start once these are done. If one fails or is cancelled, this job is cancelled.
          maxItems: 10000
          items: {$ref: '#/components/schemas/Parent'}
        after_any:
          type: array
          description: Start once these have ended, well or not.
          maxItems: 10000
          items: {$ref: '#/components/schemas/Parent'}
        edges:
          type: array
          description: Within the job, task `child` starts only once task `parent` is done.
          maxItems: 1000000
          items:
            type: object
            additionalProperties: false
            properties:
              parent: {$ref: '#/components/schemas/Index'}
              child: {$ref: '#/components/schemas/Index'}
        environment: {$ref: '#/components/schemas/Words'}
        directory: {$ref: '#/components/schemas/Bytes'}
        umask: {type: integer, minimum: 0, maximum: 511, default: 18}
        stdin: {$ref: '#/components/schemas/Bytes'}
        stdin_digest: {type: string, pattern: '^([0-9a-f]{64})?$', description: A stored file as the input.}
        stdout: {$ref: '#/components/schemas/Bytes'}
        stderr: {$ref: '#/components/schemas/Bytes'}
        inputs: &inputs
          type: array
          description: With these or `outputs`, a task runs in a scratch directory of its own.
          maxItems: 500000
          items:
            type: object
            description: A stored file, to be put there under the relative path `name`.
            additionalProperties: false
            required: [name, digest]
            properties:
              name: {$ref: '#/components/schemas/Bytes'}
              digest: {$ref: '#/components/schemas/Digest'}
              executable: {type: boolean, default: false}
              task: {type: integer, nullable: true, description: The one that gets it; by default all do.}
        outputs: {$ref: '#/components/schemas/Words'}
        new_files_are_outputs:
          type: boolean
          default: false
          description: So is each file that the job's one task makes or changes at the top of its directory.
        race: {type: boolean, default: false, description: 'Queue at once at all the sites of `site`, such as `a,b`.'}
        from_catalogue:
          type: boolean
          default: false
          description: The first word of `command` is NAME or NAME@VERSION, to be found in a site's catalogue.
        architecture: {$ref: '#/components/schemas/Label'}
        qos: {$ref: '#/components/schemas/Label'}
        constraint: {$ref: '#/components/schemas/Label'}
        reservation: {$ref: '#/components/schemas/Label'}
        part_of:
          type: integer
          format: int64
          nullable: true
          description: A job of yours that this one serves. Lists for people show that job in place of this one.
        delegation:
          {type: string, pattern: '^[\w.-]*$', maxLength: 255, description: The name of a delegated proxy.}
        own_allocation:
          {type: boolean, default: false, description: Ask a batch scheduler for nodes for this job alone.}
        warning: &warning
          type: object
          nullable: true
          description: A signal for a task, so long `before` its time limit or the end of its partition.
          additionalProperties: false
          required: [signal, before]
          properties:
            signal: {type: integer, minimum: 1, maximum: 64}
            before: {type: number, minimum: 0, exclusiveMinimum: true, maximum: 315360000}
            program: {type: string, description: 'Signal the processes of this name, and not the first process.'}
        staging: {$ref: '#/components/schemas/Staging'}
        shell: {$ref: '#/components/schemas/Bytes'}
        inherited: {$ref: '#/components/schemas/Words'}
        sources: &sources
          type: array
          description: The job's scripts and programs. One that two submissions of a `key` list must be the same.
          maxItems: 1000000
          items:
            type: object
            additionalProperties: false
            properties:
              name: {$ref: '#/components/schemas/Bytes'}
              digest: {type: string, maxLength: 255, description: Any text that changes when the file does.}
              changed: {type: number, nullable: true, description: 'When it last changed, for `resume`.'}
        soft_limits: &soft_limits
          type: array
          description: For a task's processes, as `ulimit -S` sets them. Each resource may come once.
          items:
            type: object
            additionalProperties: false
            properties:
              resource: {type: string, enum: [cpu, fsize, data, stack, core, rss, nproc, nofile, memlock, as]}
              value:
                type: integer
                format: int64
                nullable: true
                minimum: 0
                description: In seconds, in bytes or as a count. Null for no limit.
        submitted_by:
          type: object
          nullable: true
          description: The task that submits it, from `$HTCGRID_JOB_ID` and `$HTCGRID_TASK_INDEX`.
          additionalProperties: false
          required: [job]
          properties: &submitter
            job: {$ref: '#/components/schemas/JobId'}
            index: {type: integer, nullable: true, minimum: 0}
        tasks: {type: array, maxItems: 500000, items: {$ref: '#/components/schemas/TaskSpec'}}
        open: {type: boolean, default: false, description: 'It takes more tasks, and ends only after `close`.'}
        throttles:
          type: object
          description: How many tasks may run at once under each throttle, by its name.
          additionalProperties: {type: integer, minimum: 1}
        final_task:
          type: integer
          nullable: true
          description: This one of the `tasks` runs when all others have ended, and decides the job's result.
        gang:
          type: object
          nullable: true
          description: The `tasks` start together or not at all, each in an allocation of its own.
          additionalProperties: false
          properties:
            timeout: {type: number, minimum: 1, maximum: 315360000, default: 3600}
            tries: {type: integer, minimum: 1, maximum: 1000, default: 3, description: Allocations that may fail.}
            begin: {type: number, nullable: true, minimum: 0}
        tasks_digest: {$ref: '#/components/schemas/Bytes'}
        streams: &streams
          type: object
          additionalProperties: false
          properties:
            mode:
              type: string
              enum: [automatic, append, replace]
              default: automatic
              description: With `automatic`, a file with `{}` in its name is replaced, and any other is appended to.
            capture: {type: boolean, default: false, description: Also capture streams that go to files.}
            keep_stdout: {type: boolean, default: false, description: Store its long output as an output file.}
            keep_stderr: {type: boolean, default: false, description: Store its long output as an output file.}
            at_end: {type: boolean, default: false, description: Captured standard output may wait for the task's end.}
        cpu_time: {type: number, minimum: 0, maximum: 315360000, default: 0, description: For each process; 0 for any.}
        may_exceed_memory: {type: boolean, default: false, description: The memory is reserved and is no limit.}
        literal_braces: {type: boolean, default: false, description: '`{}` is plain text.'}
        search_directory: {type: boolean, default: false, description: Look for the program there before the PATH.}
        private_directory:
          type: boolean
          default: false
          description: >-
            Each attempt gets a directory under its `$TMPDIR`, which is removed after it. `$HTCGRID_PRIVATE_DIR`
            names it, and it holds an empty `tmp`. A task that makes a file `restart` there starts again.
        private_variables:
          type: array
          description: >-
            Entries `NAME=value` for a task with a private directory, which replace its other variables of those
            names. `%(private)` stands for that directory, and `%(directory)`, `%(cpus)`, `%(job)` and `%(host)` for
            the task's working directory, cores, job and node.
          items: {$ref: '#/components/schemas/Bytes'}
        private_files:
          type: array
          description: Entries `name=text` for files in the private directory, with the same placeholders.
          items: {$ref: '#/components/schemas/Bytes'}
        command_label: {type: string, description: 'What people are shown in place of a generated command.'}
        run_once: {type: boolean, default: false, description: An interrupted task fails and does not start again.}
        after_failure:
          type: array
          description: Start once these have failed or been cancelled. If one is done, this job is cancelled.
          maxItems: 10000
          items: {$ref: '#/components/schemas/Parent'}
        after_each:
          type: array
          description: Each task waits for the task with its index in these jobs, or for the job if that has none.
          maxItems: 10000
          items: {$ref: '#/components/schemas/JobId'}
        labels:
          type: array
          description: At most 32 notes of the form `name=text`, which a listing returns. They are not part of the work.
          items: {$ref: '#/components/schemas/Bytes'}
        parameters: &parameters
          type: array
          description: >-
            A task for each combination of one row from each table, the last table changing fastest. The values
            replace `{NAME}`. They come row after row, and one text may hold several with a NUL between them.
          items:
            type: object
            additionalProperties: false
            required: [names, values]
            properties:
              names: {$ref: '#/components/schemas/Words'}
              values: {$ref: '#/components/schemas/Words'}
        replace: {$ref: '#/components/schemas/Bytes'}
        varying_resources: &varying_resources
          type: array
          description: Entries such as `memory={size}G`, for the resources that differ from task to task.
          items: {$ref: '#/components/schemas/Bytes'}
        max_memory:
          type: integer
          format: int64
          minimum: 0
          default: 0
          description: A task that runs out of memory starts again with twice as much, up to this.
        max_time: {type: number, minimum: 0, maximum: 315360000, default: 0, description: The same for time.}
        container: &container
          type: object
          nullable: true
          description: >-
            The `image` is an absolute path or a name in a registry, and each mount is `SOURCE[:TARGET][:ro]`.
          additionalProperties: false
          required: [image]
          properties:
            image: {$ref: '#/components/schemas/Bytes'}
            mounts: {$ref: '#/components/schemas/Words'}
            runtime: {type: string, nullable: true, enum: [apptainer, podman, null]}
        resume:
          type: integer
          format: int64
          nullable: true
          description: >-
            Tasks that are the same work as a done task of that job take its result. List the programs, scripts
            and `source_paths` in `sources`, the last with `< ` before their names, or no edit is noticed.
        source_paths: {$ref: '#/components/schemas/Words'}
        mail: {type: string, description: An address that is told when the job ends.}
    TaskRange:
      type: object
      nullable: true
      description: Only these of the job's tasks.
      additionalProperties: false
      properties:
        first: {$ref: '#/components/schemas/Index'}
        last: {$ref: '#/components/schemas/Index'}
        step: {type: integer, minimum: 1, maximum: 1}
    TaskUpdate:
      type: object
      description: >-
        The `changes` may have only `command`, `shell`, `resources`, `max_memory`, `max_time`, `site`, `priority`,
        `retries`, `environment`, `directory` and `container`. The command has the job's placeholders.
      additionalProperties: false
      properties:
        changes: {$ref: '#/components/schemas/TaskSpec'}
        tasks: {$ref: '#/components/schemas/TaskRange'}
        reason: {$ref: '#/components/schemas/Reason'}
        cancelled: {type: boolean, default: false, description: A retry also takes what the user has cancelled.}
        max_running: {type: integer, nullable: true, minimum: 1}
    Work:
      type: object
      nullable: true
      description: What it runs, if you have asked for that. Only a whole job still has its placeholders.
      required: [command, shell, directory, stdin, stdout, stderr, inputs, outputs, container, resources, command_label]
      properties:
        command_label: {type: string, description: 'If it is not empty, people are shown this in place of the command.'}
        command: {$ref: '#/components/schemas/Words'}
        shell: {$ref: '#/components/schemas/Bytes'}
        directory: {$ref: '#/components/schemas/Bytes'}
        stdin: {$ref: '#/components/schemas/Bytes'}
        stdout: {$ref: '#/components/schemas/Bytes'}
        stderr: {$ref: '#/components/schemas/Bytes'}
        inputs: {$ref: '#/components/schemas/Words'}
        outputs: {$ref: '#/components/schemas/Words'}
        container: {$ref: '#/components/schemas/Bytes'}
        resources:
          type: object
          required: [cpus, memory, gpus, time, mode, nodes, ranks]
          properties: *resources
          additionalProperties: *amount
    TaskSpec:
      type: object
      description: |
        One task. A field that it lacks takes the job's value, and those that a job has too mean the same. Its
        `environment` and `inputs` are added to the job's. Its own `command` has no placeholders, and in a path `{}`
        is its index.

        | Field | Meaning |
        |---|---|
        | `name` | It is unique within the job, and is the `line` of its status |
        | `after` | The names of the tasks that must be done first |
        | `throttle` | One of the job's `throttles` |
        | `version` | A digest of its work, for resuming a child job |
        | `processes` | For a member of a gang: what its peers are told |
      additionalProperties: false
      properties:
        name: {$ref: '#/components/schemas/Bytes'}
        after: {$ref: '#/components/schemas/Words'}
        command: {$ref: '#/components/schemas/Words'}
        shell: {$ref: '#/components/schemas/Bytes'}
        resources: {type: object, additionalProperties: *amount, properties: *resources}
        site: {$ref: '#/components/schemas/Label'}
        own_allocation: {type: boolean}
        pin: {type: boolean}
        priority: {type: integer, minimum: -1000000, maximum: 1000000}
        retries: {type: integer, minimum: 0, maximum: 1000}
        throttle: {$ref: '#/components/schemas/Bytes'}
        environment: {$ref: '#/components/schemas/Words'}
        clean_environment: {type: boolean, description: Leave out the job's variables.}
        directory: {$ref: '#/components/schemas/Bytes'}
        umask: {type: integer, minimum: 0, maximum: 511}
        stdin: {$ref: '#/components/schemas/Bytes'}
        stdin_digest: {type: string, pattern: '^([0-9a-f]{64})?$'}
        stdout: {$ref: '#/components/schemas/Bytes'}
        stderr: {$ref: '#/components/schemas/Bytes'}
        streams: *streams
        inputs: *inputs
        outputs: {$ref: '#/components/schemas/Words'}
        new_files_are_outputs: {type: boolean}
        scratch: {type: boolean, description: Run in a scratch directory even without inputs or outputs.}
        bare_scratch: {type: boolean, description: Run in a scratch directory that holds only the inputs.}
        inline_input:
          type: object
          description: >-
            The task's own piece of input, as `data` or the `digest` of a stored file. Its path replaces `{}` in the
            arguments, or else it is the standard input. Its file's name ends with the `suffix`.
          additionalProperties: false
          properties:
            data: {$ref: '#/components/schemas/Bytes'}
            digest: {type: string, pattern: '^([0-9a-f]{64})?$'}
            suffix: {$ref: '#/components/schemas/Label'}
            range:
              type: object
              description: Bytes of a file that the node sees, which follow `data`.
              additionalProperties: false
              properties:
                path: {$ref: '#/components/schemas/Bytes'}
                offset: {type: integer, format: int64, minimum: 0}
                size: {type: integer, format: int64, minimum: 0}
                stamp:
                  type: string
                  description: The file's size and time of modification, as `SIZE SECONDS.NANOSECONDS` without padding.
        result_suffix:
          type: string
          description: >-
            The task writes its result to a file whose name ends so, and whose path replaces `{out}` in the arguments.
            That file is captured as its standard output, and all that it prints is its standard error.
        warning: *warning
        soft_limits: *soft_limits
        cpu_time: {type: number, minimum: 0, maximum: 315360000}
        may_exceed_memory: {type: boolean}
        literal_braces: {type: boolean}
        search_directory: {type: boolean}
        command_label: {type: string}
        private_directory: {type: boolean}
        private_variables: {$ref: '#/components/schemas/Words'}
        private_files: {$ref: '#/components/schemas/Words'}
        exit_rules:
          type: object
          description: The status of a task that a signal has killed is minus that signal.
          additionalProperties: false
          properties:
            no_retry_on: {type: integer, nullable: true, description: With this status it is not retried.}
            abort_on: {type: integer, nullable: true, description: With this status the other tasks are cancelled.}
            abort_result: {type: integer, default: 0, description: 'The job is then done if this is 0, or else failed.'}
            abort_on_failure: {type: boolean, default: false, description: Abort when it has failed for good.}
        skip: {type: boolean, description: 'Run nothing, and be done.'}
        builtin: {type: boolean, description: "The command is one of htcgrid's own programs."}
        wrapper:
          type: object
          description: >-
            One of htcgrid's own programs, which runs in place of the command, as `htcgrid dag` has it for a node
            with scripts. It is left out if none of the files `bypass_if_unchanged` has changed.
          additionalProperties: false
          required: [program]
          properties:
            program: {type: string}
            input: {$ref: '#/components/schemas/Bytes'}
            bypass_if_unchanged:
              type: array
              items:
                type: object
                additionalProperties: false
                properties:
                  name: {$ref: '#/components/schemas/Bytes'}
                  digest: {type: string}
                  changed: {type: number, nullable: true}
        version: {type: string, maxLength: 16384, description: Any text that identifies its work.}
        max_memory: {type: integer, format: int64, minimum: 0}
        max_time: {type: number, minimum: 0, maximum: 315360000}
        container: *container
        source_paths: {$ref: '#/components/schemas/Words'}
        qos: {type: string}
        constraint: {type: string}
        reservation: {type: string}
        processes: {type: integer, minimum: 1}
        url_inputs:
          type: array
          description: The node copies these into the task's scratch directory.
          items:
            type: object
            additionalProperties: false
            required: [name, url]
            properties:
              name: {$ref: '#/components/schemas/Bytes'}
              url: {$ref: '#/components/schemas/Bytes'}
              executable: {type: boolean, default: false}
        url_outputs:
          type: array
          description: The node copies these out of the task's scratch directory.
          items:
            type: object
            additionalProperties: false
            required: [name, url]
            properties:
              name: {$ref: '#/components/schemas/Bytes'}
              url: {$ref: '#/components/schemas/Bytes'}
              on_success: {type: boolean, default: true}
              on_failure: {type: boolean, default: false}
    NewTasks:
      type: object
      description: >-
        The `defaults` go over the job's own values, except that its command is not taken. With none of `array`,
        `lines`, `commands`, `tasks` and `parameters` they describe one task. The tasks are numbered on from the
        job's highest index, and an `array` must start above that. Within a job, additions with the same `key` are one.
      additionalProperties: false
      properties:
        defaults: {$ref: '#/components/schemas/TaskSpec'}
        array: *array
        lines: {$ref: '#/components/schemas/Words'}
        commands: {$ref: '#/components/schemas/Words'}
        tasks: {type: array, maxItems: 500000, items: {$ref: '#/components/schemas/TaskSpec'}}
        hold: {type: boolean, default: false}
        key: {$ref: '#/components/schemas/Label'}
        inherited: {$ref: '#/components/schemas/Words'}
        request_id: {$ref: '#/components/schemas/Label'}
        parameters: *parameters
        replace: {$ref: '#/components/schemas/Bytes'}
        varying_resources: *varying_resources
        sources: *sources
        added_by:
          type: object
          nullable: true
          description: >-
            The running task of this job that asks, from `$HTCGRID_TASK_INDEX` and `$HTCGRID_ATTEMPT`. The job
            then need not be open, and what an earlier attempt has added is not added again.
          additionalProperties: false
          properties:
            index: {type: integer}
            attempt: {type: integer}
    Parent:
      type: object
      description: A job, or with `index` one of its tasks.
      additionalProperties: false
      required: [job]
      properties:
        job: {$ref: '#/components/schemas/JobId'}
        index: {type: integer, nullable: true, minimum: 0}
    Staging:
      type: object
      nullable: true
      description: >-
        Inputs and outputs by URL. Each of `inputs`, `outputs` and `clean_up` (URLs to delete) adds a task. The
        `directories` are file URLs to make before the inputs are copied.
      additionalProperties: false
      properties:
        inputs: {type: array, maxItems: 5000, items: {$ref: '#/components/schemas/Transfer'}}
        outputs: {type: array, maxItems: 5000, items: {$ref: '#/components/schemas/Transfer'}}
        clean_up: {$ref: '#/components/schemas/Words'}
        directories: {$ref: '#/components/schemas/Words'}
        attempts: {type: integer, minimum: 1, maximum: 100, default: 1, description: At each file.}
        hold:
          type: string
          nullable: true
          enum: [stage-in, run, stage-out, clean-up, null]
          description: Wait for a release before this stage.
    Transfer:
      type: object
      description: >-
        A file to copy between two URLs: file, http, https or gsiftp. A final `/` names a directory. The
        subjects are those of GridFTP servers that have no host certificate.
      additionalProperties: false
      required: [from, to]
      properties:
        from: {$ref: '#/components/schemas/Bytes'}
        to: {$ref: '#/components/schemas/Bytes'}
        executable: {type: boolean, default: false}
        from_subject: {$ref: '#/components/schemas/Bytes'}
        to_subject: {$ref: '#/components/schemas/Bytes'}

    Job:
      type: object
      required: [id, state, counts, name, owner, project, priority, resources, submitted, started, ended,
                 stopping, version, key, workflow, submitted_by, open, work, notice, mean_run_time, progress,
                 part_of, has_changed_tasks, has_output_files]
      properties:
        mean_run_time:
          {type: number, nullable: true, description: The mean of its ended attempts. It is null if it has child jobs.}
        progress:
          type: object
          nullable: true
          description: What a farm or a campaign has reported of all its work.
          required: [unit, done, total, failed, pace]
          properties:
            unit: {type: string, description: 'What is counted, such as shard.'}
            done: {type: number}
            total: {type: number, description: It may be an estimate.}
            failed: {type: integer, format: int64, description: The shards or legs that have failed.}
            pace: {type: number, nullable: true, description: 'How long one unit takes, if that is known.'}
        part_of:
          type: integer
          format: int64
          nullable: true
          description: The job under which it is listed. It is null while this one is unfinished and that one is not.
        has_changed_tasks:
          type: boolean
          description: Whether an update, a retry or a range has given some tasks other settings than the job's.
        has_output_files:
          type: boolean
          nullable: true
          description: Whether its tasks have left output files, fetched or not. It is null until the job has ended.
        work: {$ref: '#/components/schemas/Work'}
        notice: {type: string, nullable: true, description: What an administrator has done to it.}
        id: {$ref: '#/components/schemas/JobId'}
        state: {$ref: '#/components/schemas/State'}
        counts: {$ref: '#/components/schemas/Counts'}
        name: {type: string}
        owner: {type: string}
        project: {type: string}
        priority: {type: integer}
        resources: &shown_resources
          type: object
          required: [cpus, memory, gpus, time, mode, nodes, ranks]
          properties: *resources
          additionalProperties: *amount
        submitted: {type: number}
        started: {type: number, nullable: true}
        ended: {type: number, nullable: true}
        stopping: {type: integer, description: Tasks yet to be given up after a cancel or hold.}
        version: {type: integer, format: int64, description: Grows with each change.}
        key: {type: string}
        workflow: {type: boolean, description: Its tasks have programs of their own; `resources` are those of most.}
        open: {type: boolean, description: It takes more tasks.}
        submitted_by:
          type: object
          nullable: true
          description: The task that submitted it, if one did.
          required: [job, index]
          properties: *submitter
    Counts:
      type: object
      description: The number of tasks in each state.
      required: [held, waiting, ready, running, done, failed, cancelled]
      properties:
        held: {type: integer, format: int64}
        waiting: {type: integer, format: int64}
        ready: {type: integer, format: int64}
        running: {type: integer, format: int64}
        done: {type: integer, format: int64}
        failed: {type: integer, format: int64}
        cancelled: {type: integer, format: int64}
    TaskPage:
      type: object
      required: [tasks, next]
      properties:
        tasks: {type: array, items: {$ref: '#/components/schemas/Task'}}
        next: {type: integer, nullable: true, description: The index to ask `from` for more.}
    Task:
      type: object
      required: [index, state, exit_code, signal, reason, attempts, line, history, overflow, version, parameters,
                 work, child_job]
      properties:
        child_job: {type: integer, format: int64, nullable: true, description: The latest job that has done its work.}
        work: {$ref: '#/components/schemas/Work'}
        parameters:
          type: array
          items:
            type: object
            required: [name, value]
            properties: {name: {$ref: '#/components/schemas/Bytes'}, value: {$ref: '#/components/schemas/Bytes'}}
        index: {$ref: '#/components/schemas/Index'}
        state: {$ref: '#/components/schemas/State'}
        exit_code: {type: integer, nullable: true}
        signal: {type: integer, nullable: true}
        reason: {$ref: '#/components/schemas/Reason'}
        attempts: {type: integer}
        line:
          description: Its entry of `lines` or `commands` unless that is empty, or its stage's or node's name.
          oneOf: [{type: string, nullable: true}, $ref: '#/components/schemas/Base64']
        history: {type: array, items: {$ref: '#/components/schemas/Attempt'}}
        overflow: {type: array, items: {$ref: '#/components/schemas/Overflow'}}
        version:
          type: string
          nullable: true
          description: That of its `TaskSpec`, if it has a name. For a DAG's node it is a digest of its work.
    ListedJob:
      type: object
      required: [status, has_one_task, site, directory, max_running, labels, tasks]
      properties:
        status: {$ref: '#/components/schemas/Job'}
        has_one_task: {type: boolean, description: 'It is false for an array, even one with a single index.'}
        site: {type: string}
        directory: {$ref: '#/components/schemas/Bytes'}
        max_running: {type: integer, nullable: true}
        labels: {$ref: '#/components/schemas/Words'}
        tasks:
          type: array
          description: Tasks that have never started are listed as ranges, and any other task by itself.
          items:
            type: object
            required: [indices, state, reason, attempt]
            properties:
              indices:
                type: object
                required: [first, last, step]
                properties: {first: {type: integer}, last: {type: integer}, step: {type: integer}}
              state: {$ref: '#/components/schemas/State'}
              reason: {$ref: '#/components/schemas/Reason'}
              attempt:
                description: The newest one.
                oneOf: [$ref: '#/components/schemas/Attempt', {type: object, nullable: true, maxProperties: 0}]
    Attempt:
      type: object
      required: [number, host, started, ended, reason, exit_code, signal, cpu_time, peak_memory, detail, site,
                 work, submits_child_job, version, stderr_path, detail_code, detail_path]
      properties:
        work: {$ref: '#/components/schemas/Work'}
        number: {type: integer}
        host: {type: string}
        started: {type: number, nullable: true, description: Null if the launcher was lost before it told.}
        ended: {type: number, nullable: true}
        reason: {$ref: '#/components/schemas/Reason'}
        exit_code: {type: integer, nullable: true}
        signal: {type: integer, nullable: true}
        cpu_time: {type: number, nullable: true}
        peak_memory: {type: integer, format: int64, nullable: true, description: Resident.}
        detail: {type: string, description: A remark for people to read.}
        site: {type: string}
        submits_child_job: {type: boolean}
        version: {type: string, description: 'The version in which the task ran, if that differs from the submitted one.'}
        stderr_path: {$ref: '#/components/schemas/Bytes'}
        detail_code:
          type: string
          nullable: true
          enum: [node_drained, input_unreadable, bad_path, forbidden_path, null]
          description: |
            What `detail` says, in a form for programs. Most details have no code.

            - `node_drained`: it was interrupted because an administrator had drained its node.
            - `input_unreadable`: its node could not read the range of its inline input.
            - `bad_path`: it could not start because of the file or directory `detail_path`, which is absolute or
              relative to the task's directory.
            - `forbidden_path`: the same, but the cause was a lack of permission.
        detail_path: {$ref: '#/components/schemas/Bytes'}
    Summary:
      type: object
      required: [command, command_label, directory, site, failures, run_times, peak_memory, longest, ungrouped]
      properties:
        command_label: {type: string}
        command: {$ref: '#/components/schemas/Words'}
        directory: {$ref: '#/components/schemas/Bytes'}
        site: {type: string, description: Empty for any.}
        failures:
          type: array
          description: The failed tasks, by cause and message. The largest group is first.
          items:
            type: object
            required: [reason, exit_code, signal, tasks, examples, id, message, lines]
            properties:
              id: {type: string}
              message: {$ref: '#/components/schemas/Bytes'}
              lines: {$ref: '#/components/schemas/Words'}
              reason: {$ref: '#/components/schemas/Reason'}
              exit_code: {type: integer, nullable: true}
              signal: {type: integer, nullable: true}
              tasks: {type: integer, format: int64}
              examples: {type: array, items: {$ref: '#/components/schemas/Index'}}
        run_times:
          type: array
          description: Of the successes among 2,000 attempts from all over the job, the shortest first.
          items: {type: number}
        peak_memory: {type: integer, format: int64, nullable: true, description: The highest of all attempts.}
        longest:
          {type: number, nullable: true, description: The longest attempt that was not lost. It is null with child jobs.}
        ungrouped: {type: integer, format: int64, description: The failed tasks that are not in `failures` yet.}
    FailedTasks:
      type: object
      required: [indices, lines, next]
      properties:
        indices: {type: array, items: {$ref: '#/components/schemas/Index'}}
        lines: {$ref: '#/components/schemas/Words'}
        next: {type: integer, nullable: true, description: The `from` of the next page.}
    Results:
      type: object
      required: [columns, rows, csv_header, csv_rows, next]
      properties:
        columns: {type: array, items: {type: string}}
        rows: {type: array, items: {type: array, items: {type: string}}}
        csv_header: {type: string, description: The columns as a line of CSV.}
        csv_rows: {type: string, description: The rows as lines of CSV.}
        next: {type: integer, nullable: true, description: The `from` of the next page.}
    StreamFiles:
      type: object
      required: [files]
      properties:
        files:
          type: array
          items:
            type: object
            required: [stream, path, site, size, problem]
            properties:
              stream: {type: string, enum: [stdout, stderr]}
              path: {$ref: '#/components/schemas/Bytes'}
              site: {type: string, description: Where the task ran.}
              size:
                type: integer
                format: int64
                nullable: true
                description: Only a personal gateway reads such files, and none of a remote site. Otherwise it is null.
              problem: {type: string, nullable: true, description: 'Why the gateway, which may read it, cannot.'}
    DescribedJob:
      type: object
      required: [name, directory, tasks, left_out]
      properties:
        name: {type: string}
        directory: {$ref: '#/components/schemas/Bytes'}
        tasks:
          type: array
          description: >-
            Each is a `TaskSpec`, as in a request, and so has only the fields that are set. A task without a name is
            called task1, task2 and so on.
          items: {type: object, additionalProperties: true}
        left_out:
          type: array
          description: The settings of the whole job, which its tasks cannot carry, in words.
          items: {type: string}
    ProgressReport:
      type: object
      additionalProperties: false
      properties:
        unit: {type: string, maxLength: 255}
        done: {type: number, minimum: 0}
        total: {type: number, minimum: 0}
        failed: {type: integer, format: int64, minimum: 0}
        pace: {type: number, nullable: true, minimum: 0}
        earlier_jobs:
          type: array
          description: The jobs of earlier runs of the same work. They become `part_of` this job.
          items: {type: integer, format: int64}
    Draft:
      type: object
      required: [text]
      properties:
        text: {type: string}
    NewDraft:
      type: object
      additionalProperties: false
      properties:
        text: {type: string, description: It may have up to 4 MiB.}
    GroupedGraph:
      type: object
      description: It is empty for a job whose tasks do not wait for each other.
      required: [groups, edges]
      properties:
        groups:
          type: array
          items:
            type: object
            required: [name, counts, state, example]
            properties:
              name: {$ref: '#/components/schemas/Bytes'}
              counts: {$ref: '#/components/schemas/Counts'}
              state: {$ref: '#/components/schemas/State'}
              example: {type: integer, description: 'Its first task in `state`, which is the most urgent of its states.'}
        edges:
          type: array
          description: They hold positions in `groups`.
          items:
            type: object
            required: [parent, child]
            properties: {parent: {type: integer}, child: {type: integer}}
    Graph:
      type: object
      description: It is empty for a job without edges.
      required: [nodes, edges, whole]
      properties:
        nodes:
          type: array
          description: Past the `limit`, the first and the last.
          items:
            type: object
            required: [index, name, state]
            properties:
              index: {$ref: '#/components/schemas/Index'}
              name:
                description: As a task's `line`.
                oneOf: [{type: string, nullable: true}, $ref: '#/components/schemas/Base64']
              state: {$ref: '#/components/schemas/State'}
        edges:
          type: array
          description: Between those nodes, and at most five times the `limit`.
          items:
            type: object
            required: [parent, child]
            properties:
              parent: {$ref: '#/components/schemas/Index'}
              child: {$ref: '#/components/schemas/Index'}
        whole: {type: boolean, description: Nothing is left out.}
    Overflow:
      type: object
      description: >-
        A part of a stream that the reply leaves out. If `path` is empty, `size` bytes can be read as pieces, and
        `dropped` bytes have been purged. Release 0.1.0 left long output in the file `path` on `host`, or if that
        is relative in the task's output file of that name.
      required: [stream, host, path, size, dropped]
      properties:
        stream: {type: string, enum: [stdout, stderr]}
        host: {type: string}
        path: {$ref: '#/components/schemas/Bytes'}
        size: {type: integer, format: int64}
        dropped: {type: integer, format: int64, description: Bytes that are gone.}
    OutputPage:
      type: object
      required: [tasks, next, blocked]
      properties:
        tasks:
          type: array
          description: Only those whose newest attempt printed something.
          items:
            type: object
            required: [index, attempt, stdout, stderr, overflow]
            properties:
              index: {$ref: '#/components/schemas/Index'}
              attempt: {type: integer}
              stdout: {$ref: '#/components/schemas/Bytes'}
              stderr: {$ref: '#/components/schemas/Bytes'}
              overflow: {type: array, items: {$ref: '#/components/schemas/Overflow'}}
        next: {type: integer, nullable: true, description: The index to ask `from` for more.}
        blocked: {type: boolean, description: The page stops because task `next` has not ended.}
    OutputFile:
      type: object
      required: [index, attempt, part, name, size, executable, succeeded]
      properties: *output-file
    Event:
      type: object
      required: [seq, at, tasks, state, reason, attempt]
      properties:
        seq: {type: integer, format: int64}
        at: {type: number}
        tasks:
          type: object
          nullable: true
          description: Their indices, or null if the state is the job's own.
          required: [first, last, step]
          properties: *range
        state: {$ref: '#/components/schemas/State'}
        reason: {$ref: '#/components/schemas/Reason'}
        attempt: {type: integer, nullable: true}

    Campaign:
      type: object
      required: [id, job, note, unit, progress, goal, failures, queues, legs]
      properties: &campaign-fields
        id: {type: string, description: It stays the same when the campaign is submitted again.}
        job: {type: integer, format: int64, description: Its latest director.}
        note: {$ref: '#/components/schemas/Bytes'}
        unit: {type: string}
        progress: {type: number, description: Of the last set of restart files.}
        goal: {type: number}
        failures: {type: integer, description: 'Of legs, in a row.'}
        queues:
          type: array
          items:
            type: object
            required: [site, processors, job, running, problem]
            properties: &campaign-queue-fields
              site: {type: string}
              processors: {type: integer}
              job: {type: integer, format: int64, nullable: true, description: Its latest there.}
              running: {type: boolean}
              problem: {$ref: '#/components/schemas/Bytes'}
        legs:
          type: array
          items:
            type: object
            required: [number, state, started, stops, ended, from, reached, places, note]
            properties: &leg-fields
              number: {type: integer}
              state: {type: string, enum: [starting, running, saved, failed]}
              started: {type: number}
              stops: {type: number, description: When its components are asked to stop at the latest.}
              ended: {type: number, nullable: true}
              from: {type: number}
              reached: {type: number, nullable: true}
              places:
                type: array
                items:
                  type: object
                  required: [component, site, processes, job]
                  properties: &leg-place-fields
                    component: {type: string}
                    site: {type: string}
                    processes: {type: integer}
                    job: {type: integer, format: int64, description: That holds the allocation.}
              note: {$ref: '#/components/schemas/Bytes'}
    CampaignReport:
      type: object
      description: A Campaign, of at most 8M.
      additionalProperties: false
      properties:
        <<: *campaign-fields
        queues: {type: array, items: {type: object, additionalProperties: false, properties: *campaign-queue-fields}}
        legs:
          type: array
          items:
            type: object
            additionalProperties: false
            properties:
              <<: *leg-fields
              places: {type: array, items: {type: object, additionalProperties: false, properties: *leg-place-fields}}
    SiteDefinition:
      type: object
      description: docs/clusters/sites.md explains each setting. The `name` is taken from the path.
      additionalProperties: false
      required: [scheduler]
      properties: &site-settings
        name: {type: string}
        scheduler: {type: string, enum: [slurm, gridengine, openpbs, torque, cobalt, cobalt-bgl, htcondor]}
        queue: {$ref: '#/components/schemas/Bytes'}
        project: {$ref: '#/components/schemas/Bytes'}
        qos: {type: string}
        constraint: {type: string}
        reservation: {type: string}
        whole_nodes: {type: boolean, default: false}
        omit: {type: array, items: {type: string}}
        shared: {type: boolean, default: false}
        nodes: {type: integer, minimum: 1, maximum: 1000000, default: 1}
        cores: {type: integer, nullable: true, minimum: 1, maximum: 4096}
        memory: {type: integer, format: int64, nullable: true, minimum: 1048576, maximum: 70368744177664}
        gpus: {type: integer, minimum: 0, maximum: 4096, default: 0}
        time: {type: number, nullable: true, minimum: 10, maximum: 315360000}
        max_partitions: {type: integer, minimum: 1, maximum: 10000, default: 10}
        max_per_user: {type: integer, nullable: true, minimum: 1, maximum: 10000}
        max_nodes: {type: integer, nullable: true, minimum: 1, maximum: 1000000}
        core_hours: {type: number, nullable: true, minimum: 0, exclusiveMinimum: true}
        idle: {type: number, minimum: 0, maximum: 315360000, default: 60}
        fill: {type: number, nullable: true, minimum: 0, maximum: 315360000}
        env: {$ref: '#/components/schemas/Words'}
        arg: {$ref: '#/components/schemas/Words'}
        setup: {$ref: '#/components/schemas/Bytes'}
        starter: {$ref: '#/components/schemas/Bytes'}
        pe: {$ref: '#/components/schemas/Bytes'}
        directory: {$ref: '#/components/schemas/Bytes'}
        address: {$ref: '#/components/schemas/Bytes'}
        poll: {type: number, minimum: 0.1, maximum: 3600, default: 30}
        patience: {type: number, minimum: 1, maximum: 3600, default: 60}
        ssh: {type: string}
        ssh_arg: {$ref: '#/components/schemas/Words'}
        front: {type: string}
        architecture: {$ref: '#/components/schemas/Bytes'}
        bandwidth: {type: integer, format: int64, nullable: true, minimum: 1, description: Bytes a second.}
        mpiexec: {$ref: '#/components/schemas/Bytes'}
        resources: {type: object, additionalProperties: *amount, description: What each node offers.}
        programs:
          type: array
          maxItems: 1000
          items:
            type: object
            additionalProperties: false
            required: [name, path]
            properties: &program-fields
              name: {type: string}
              version: {type: string}
              path: {$ref: '#/components/schemas/Bytes'}
              setup: {$ref: '#/components/schemas/Bytes'}
    Site:
      type: object
      required: [name, scheduler, node, time_limit, reserved, max_nodes, checked, guessed, problem,
                 core_hours_spent, settings, architecture, predicted_wait, rules]
      properties:
        name: {type: string}
        scheduler: {type: string, description: Also `local` or `manual`.}
        node: {$ref: '#/components/schemas/Capacity'}
        time_limit: {type: number, nullable: true}
        reserved: {type: boolean, description: It is only for jobs that name it.}
        max_nodes: {type: integer, nullable: true}
        checked: {type: boolean, description: Its scheduler has been asked about these settings.}
        guessed: {type: boolean, description: That would not say how large a node is.}
        problem: {type: string, nullable: true, description: With its scheduler's commands.}
        core_hours_spent: {type: number, description: By partitions that have ended.}
        settings:
          type: object
          nullable: true
          description: Only a batch site has them.
          required: [name, scheduler, queue, project, shared, nodes, cores, memory, gpus, time,
                     max_partitions, max_per_user, max_nodes, core_hours, idle, fill, env, arg, setup,
                     starter, pe, directory, address, poll, patience, ssh, ssh_arg, front, architecture,
                     bandwidth, mpiexec, programs, resources, qos, constraint, reservation, whole_nodes, omit]
          properties:
            <<: *site-settings
            programs:
              type: array
              items: {type: object, required: [name, version, path, setup], properties: *program-fields}
        architecture: {type: string, description: Only a batch site has one.}
        predicted_wait: {type: number, nullable: true, description: In its queue. Null if nothing is known.}
        rules:
          type: object
          description: What its scheduler has told about the queue.
          required: [least_nodes, least_time, divides_nodes, has_threads, needs_project]
          properties:
            least_nodes: {type: integer}
            least_time: {type: number}
            divides_nodes: {type: boolean, description: A partition takes only the cores that its tasks can use.}
            has_threads: {type: boolean, description: The scheduler counts several hardware threads for a core.}
            needs_project: {type: boolean, description: The scheduler refuses a batch job that names no project.}
    Capacity:
      type: object
      description: Any other field is the amount of a named resource.
      additionalProperties: {type: number}
      required: [cores, memory, gpus]
      properties: {cores: {type: integer}, memory: {type: integer, format: int64}, gpus: {type: integer}}
    Partition:
      type: object
      description: One allocation from a site. Its `capacity` is that of all its launchers together.
      required: [id, site, state, handle, launchers, capacity, busy_cores, age, time_left, owner, project,
                 mode, job, nodes, joined, tasks, finished_tasks, run_time, reason, note, failed, quarantined,
                 ordered, started, ended]
      properties:
        id: {type: integer, format: int64}
        site: {type: string}
        state: {type: string, enum: [submitting, queued, running, draining, ended]}
        handle: {type: string, description: The scheduler's name for its batch job.}
        owner: {type: string, nullable: true, description: Null for any.}
        project: {type: string, nullable: true, description: Null for any.}
        mode: {$ref: '#/components/schemas/AnyMode'}
        job: {type: integer, format: int64, nullable: true, description: If it is for one alone.}
        nodes: {type: integer, description: As ordered.}
        joined: {type: integer, description: Launchers that have ever connected.}
        launchers: {type: integer, description: Those that are connected.}
        capacity: {$ref: '#/components/schemas/Capacity'}
        busy_cores: {type: integer}
        tasks: {type: integer, description: Running or prefetched.}
        finished_tasks: {type: integer, format: int64}
        ordered: {type: number}
        started: {type: number, nullable: true}
        ended: {type: number, nullable: true}
        age: {type: number}
        run_time: {type: number, nullable: true}
        time_left: {type: number, nullable: true}
        reason: {type: string, description: The scheduler's for keeping it waiting.}
        note: {type: string, description: 'Why it is ending or has ended, or why its submission is in doubt.'}
        failed: {type: boolean}
        quarantined:
          type: array
          description: Nodes that fail tasks which others do not, and get none for a while.
          items:
            type: object
            required: [host, time_left]
            properties: {host: {type: string}, time_left: {type: number}}
    History:
      type: object
      required: [step, points]
      properties:
        step: {type: number}
        points:
          type: array
          description: The means for each step. The last ends now, and so overlaps the one before it.
          items:
            type: object
            required: [at, slots, busy, throughput]
            properties:
              at: {type: number, description: Its end.}
              slots: {type: number}
              busy: {type: number}
              throughput: {type: number, description: Tasks a second.}
    Usage:
      type: object
      description: A shared partition's idle time is nobody's.
      required: [user, project, tasks, used_core_hours, idle_core_hours]
      properties:
        user: {type: string}
        project: {type: string}
        tasks: {type: integer, format: int64}
        used_core_hours: {type: number}
        idle_core_hours: {type: number}

    Info:
      type: object
      required: [version, slots, utilisation, queues, sites, partitions, problem, warnings, processes, load, disk]
      properties:
        disk:
          type: object
          nullable: true
          required: [database, files, free]
          properties:
            database: {type: integer, format: int64}
            files: {type: integer, format: int64}
            free: {type: integer, format: int64, nullable: true}
        version: {type: string}
        slots: {$ref: '#/components/schemas/Slots'}
        utilisation: {type: number, description: The share of the slots that is busy.}
        queues:
          type: array
          items:
            type: object
            description: The unfinished jobs of one owner, project and mode.
            required: [owner, project, mode, jobs, counts]
            properties:
              owner: {type: string}
              project: {type: string}
              mode: {$ref: '#/components/schemas/Mode'}
              jobs: {type: integer, format: int64}
              counts: {$ref: '#/components/schemas/Counts'}
        sites: {type: array, items: {$ref: '#/components/schemas/Site'}}
        partitions: {type: array, items: {$ref: '#/components/schemas/Partition'}}
        problem: {type: string, nullable: true, description: Why partitions fail to start.}
        warnings: {type: array, items: {type: string}, description: Of what slows the gateway.}
        processes:
          type: array
          description: Those of a personal gateway.
          items:
            type: object
            required: [role, pid]
            properties: {role: {type: string, example: server}, pid: {type: integer}}
        load: {$ref: '#/components/schemas/Load'}
    Slots:
      type: object
      required: [total, busy, free]
      properties: {total: {type: integer}, busy: {type: integer}, free: {type: integer}}
    Load:
      type: object
      description: It names no user and no job. The `host`, `port`, `site` and `vos` are as published in GLUE.
      required: [host, port, gatekeeper_port, site, vos, version, platform, up, outages, at, queues]
      properties:
        host: {type: string}
        port: {type: integer}
        gatekeeper_port: {type: integer, nullable: true, description: 'That of GRAM5, if it is served.'}
        site: {type: string}
        vos: {type: array, items: {type: string}}
        version: {type: string}
        platform: {type: string, example: x86_64}
        up: {type: boolean, description: Whether the gateway answers and has no outage.}
        outages:
          type: array
          description: What keeps the gateway from running tasks. While there is any, no slot counts as free.
          items: {type: string, enum: [disk_full, dispatcher, controller]}
        at: {type: number}
        queues: {type: array, items: {$ref: '#/components/schemas/QueueLoad'}}
    QueueLoad:
      type: object
      description: Of one site, or under the name `default` of the whole gateway. The `node` is its largest.
      required: [name, slots, utilisation, running_partitions, queued_partitions, running, waiting, blocked,
                 estimated_wait, time_limit, node, serving, organisations]
      properties:
        organisations:
          type: array
          description: The tasks of each project that a mapping rule names.
          items:
            type: object
            required: [name, running, waiting, blocked]
            properties:
              name: {type: string}
              running: {type: integer, format: int64}
              waiting: {type: integer, format: int64}
              blocked: {type: integer, format: int64}
        serving:
          type: string
          description: A draining queue starts no tasks, and a closed one takes no jobs.
          enum: [production, draining, closed]
        name: {type: string}
        slots: {$ref: '#/components/schemas/Slots'}
        utilisation: {type: number}
        running_partitions: {type: integer}
        queued_partitions: {type: integer}
        running: {type: integer, format: int64, description: Tasks.}
        waiting: {type: integer, format: int64, description: Tasks that wait for a slot.}
        blocked: {type: integer, format: int64, description: Tasks that are held or wait for parents.}
        estimated_wait: {type: number, nullable: true, description: Null if there are no slots.}
        time_limit: {type: number, nullable: true}
        node: {$ref: '#/components/schemas/Capacity'}
    Token:
      type: object
      required: [id, name, created, expires, token]
      properties:
        id: {type: integer, format: int64}
        name: {type: string}
        created: {type: number}
        expires: {type: number, nullable: true}
        token: {type: string, nullable: true, description: The secret.}

    DrainScope: {type: string, enum: [gateway, site, node]}
    ShareKind: {type: string, enum: [user, group, project]}
    AccessKind: {type: string, enum: [token, ticket, login, assignment]}
    AuditAction:
      type: string
      enum: [submit, add, close, cancel, hold, release, retry, update, purge, destroy, issue, revoke, site,
             pool, share, ban, unban, drain, close_gateway, resume, reload, refused]
    AdminReason:
      type: object
      additionalProperties: false
      properties:
        reason: {$ref: '#/components/schemas/Label'}
    BanRequest:
      type: object
      additionalProperties: false
      required: [name]
      properties:
        name: {type: string, description: 'An account, or the name in a certificate, which begins with a slash.'}
        reason: {$ref: '#/components/schemas/Label'}
    BanOutcome:
      type: object
      required: [tasks, partitions]
      properties:
        tasks: {type: integer, format: int64}
        partitions: {type: integer}
    Ban:
      type: object
      required: [name, reason, admin, since]
      properties:
        name: {type: string}
        reason: {type: string}
        admin: {type: string}
        since: {type: number}
    DrainRequest:
      type: object
      additionalProperties: false
      properties:
        scope: {$ref: '#/components/schemas/DrainScope'}
        name: {type: string, description: 'That of the site or the node.'}
        reason: {$ref: '#/components/schemas/Label'}
        deadline: {type: number, description: 'Tasks that still run then are stopped, and run again later.'}
    Drain:
      type: object
      required: [scope, name, scheduler, reason, deadline, since, nodes, tasks]
      properties:
        scope: {$ref: '#/components/schemas/DrainScope'}
        name: {type: string}
        scheduler: {type: string, description: 'The site whose scheduler has drained the node, if one has.'}
        reason: {type: string}
        deadline: {type: number, nullable: true}
        since: {type: number}
        nodes: {type: integer, description: 'The launchers that it covers.'}
        tasks: {type: integer, description: 'The tasks that those still have.'}
    AdminStatus:
      type: object
      required: [closed, drains, bans, problem, services]
      properties:
        services:
          type: array
          items:
            type: object
            required: [name, copies]
            properties: {name: {type: string}, copies: {type: integer, description: How many of it are working.}}
        problem: {type: string, nullable: true, description: 'Why no task can run, in an outage.'}
        closed: {type: string, nullable: true, description: 'The message with which new jobs are refused.'}
        drains: {type: array, items: {$ref: '#/components/schemas/Drain'}}
        bans: {type: array, items: {$ref: '#/components/schemas/Ban'}}
    AccessFilter:
      type: object
      additionalProperties: false
      properties:
        user: {type: string}
        kind: {$ref: '#/components/schemas/AccessKind'}
        id: {type: integer, format: int64}
    Access:
      type: object
      required: [kind, id, user, name, created, expires]
      properties:
        kind: {$ref: '#/components/schemas/AccessKind'}
        id: {type: integer, format: int64}
        user: {type: string}
        name: {type: string}
        created: {type: number}
        expires: {type: number, nullable: true}
    AccessList:
      type: object
      required: [access]
      properties:
        access: {type: array, items: {$ref: '#/components/schemas/Access'}}
    ShareHolder:
      type: object
      additionalProperties: false
      required: [name]
      properties:
        kind: {$ref: '#/components/schemas/ShareKind'}
        name: {$ref: '#/components/schemas/Label'}
    ShareRequest:
      type: object
      description: The user `*` has the values for each user who has none of their own.
      additionalProperties: false
      required: [name]
      properties:
        kind: {$ref: '#/components/schemas/ShareKind'}
        name: {$ref: '#/components/schemas/Label'}
        weight: {type: number, minimum: 0.001, maximum: 1000000000}
        max_cores: {type: integer, minimum: 0}
        max_gpus: {type: integer, minimum: 0}
        max_stored: {type: integer, format: int64, minimum: 0}
        core_hours: {type: number, minimum: 0, maximum: 1000000000}
        members: {type: array, items: {type: string}, description: 'For a project: accounts, and groups with an @ in front.'}
        restart_budget: {type: boolean, description: 'Whether the core-hours that have been spent are forgotten.'}
    Share:
      type: object
      required: [kind, name, weight, max_cores, max_gpus, max_stored, core_hours, members, set, group, cores, gpus,
                 stored, spent_core_hours, recent_cores]
      properties:
        kind: {$ref: '#/components/schemas/ShareKind'}
        name: {type: string}
        weight: {type: number, nullable: true}
        max_cores: {type: integer, nullable: true}
        max_gpus: {type: integer, nullable: true}
        max_stored: {type: integer, format: int64, nullable: true}
        core_hours: {type: number, nullable: true}
        members: {type: array, items: {type: string}}
        set: {type: boolean, description: 'It is false for a user who has no share of their own.'}
        group: {type: string, description: 'The group that the work of a user counts for.'}
        cores: {type: integer, format: int64}
        gpus: {type: number}
        stored: {type: integer, format: int64}
        spent_core_hours: {type: number, description: 'It includes what running tasks have reserved.'}
        recent_cores: {type: number}
    ShareList:
      type: object
      required: [shares]
      properties:
        shares: {type: array, items: {$ref: '#/components/schemas/Share'}}
    AuditQuery:
      type: object
      additionalProperties: false
      properties:
        after: {type: integer, format: int64, description: 'The id of an entry.'}
        since: {type: number}
        until: {type: number}
        user: {type: string, description: 'It matches the account, the owner or the subject.'}
        action: {$ref: '#/components/schemas/AuditAction'}
        job: {type: integer, format: int64}
    AuditEntry:
      type: object
      required: [id, at, action, account, subject, token, address, protocol, job, owner, detail]
      properties:
        id: {type: integer, format: int64}
        at: {type: number}
        action: {$ref: '#/components/schemas/AuditAction'}
        account: {type: string}
        subject: {type: string}
        token: {type: string, example: token 3}
        address: {type: string}
        protocol: {type: string}
        job: {type: integer, format: int64, nullable: true}
        owner: {type: string, description: 'The user whom the action concerns.'}
        detail: {type: string}
    AuditPage:
      type: object
      required: [entries, next, more]
      properties:
        entries: {type: array, items: {$ref: '#/components/schemas/AuditEntry'}}
        next: {type: integer, format: int64, description: 'With this as `after`, the next request misses and repeats nothing.'}
        more: {type: boolean}
    AccountingQuery:
      type: object
      description: The times select by the end of a job. Without `until`, the jobs that have not ended come last.
      additionalProperties: false
      properties:
        since: {type: number}
        until: {type: number}
        user: {type: string}
        after: {type: string, description: 'The `next` of the page before.'}
    JobRecord:
      type: object
      required: [job, user, group, project, subject, name, cores, submitted, started, ended, state, tasks,
                 core_hours, cpu_hours, peak_memory]
      properties:
        job: {type: integer, format: int64}
        user: {type: string}
        group: {type: string}
        project: {type: string}
        subject: {type: string}
        name: {type: string}
        cores: {type: integer, format: int64}
        submitted: {type: number}
        started: {type: number, nullable: true}
        ended: {type: number, nullable: true}
        state: {type: string, nullable: true}
        tasks: {type: integer, format: int64}
        core_hours: {type: number}
        cpu_hours: {type: number}
        peak_memory: {type: integer, format: int64}
    AccountingPage:
      type: object
      required: [records, next]
      properties:
        records: {type: array, items: {$ref: '#/components/schemas/JobRecord'}}
        next: {type: string, nullable: true}
