# scripts/docs builds the manual with these settings. They are for Debian 12's MkDocs 1.4 and Material 8.2.
site_name: htcgrid
site_dir: build/docs
use_directory_urls: false  # The pages can then be opened from the disk, without a web server.

theme:
  name: material
  font: false  # The theme would fetch its fonts from Google.
  features:
    - navigation.sections
    - search.highlight
  palette:
    primary: blue grey
extra:
  generator: false

hooks:
  - scripts/docs_hook.py

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences  # It allows code blocks within lists.
  - toc:
      permalink: true
      # This gives a heading the same anchor as git hosts do.
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}

# docs/index.md lists the same pages in the same order.
nav:
  - Contents: index.md
  - Getting started:
      - Tutorial: tutorial.md
      - Installing: install.md
      - Recipes: recipes.md
      - Coming from Slurm, GNU parallel or HyperQueue: coming-from.md
  - User's guide:
      - Running jobs: guide/jobs.md
      - Sweeps and sample sheets: guide/sweeps.md
      - Lists of tasks and open jobs: guide/tasks.md
      - GPUs, licences and other resources: guide/resources.md
      - Containers: guide/containers.md
      - The status page: guide/page.md
      - The workflow editor: guide/editor.md
      - DAGs and submit files: guide/dags.md
      - The task farmer: guide/farm.md
      - Batch scripts: guide/scripts.md
      - Slurm's commands and workflow engines: guide/slurm-commands.md
      - Python: guide/python.md
      - Python functions: guide/functions.md
  - Clusters:
      - Batch schedulers: clusters/sites.md
      - A centre's rules: clusters/centres.md
      - Inside a batch job: clusters/batch-jobs.md
      - Many sites: clusters/many-sites.md
      - Coupled jobs: clusters/coupled.md
      - Campaigns: clusters/campaigns.md
      - Private clusters: clusters/private-clusters.md
  - The grid:
      - The grid gateway: grid/gateway.md
      - Grid users: grid/users.md
      - ARC's clients and HTCondor: grid/arc.md
      - globusrun and RSL: grid/globus.md
      - Condor-G and DAGMan: grid/condor.md
      - WS-GRAM: grid/ws-gram.md
  - Operator's guide:
      - Site mode: operating/site-mode.md
      - Operating a site: operating/administration.md
      - Backups: operating/backup.md
      - Security: operating/security.md
  - Reference:
      - Commands: reference/commands.md
      - States, exit statuses and JSON: reference/jobs.md
      - Configuration: reference/configuration.md
      - Limits: reference/limits.md
      - Library and API: reference/api.md
      - Performance: reference/performance.md
      - Glossary: reference/glossary.md
  - Development:
      - Architecture: development/architecture.md
      - Contributing: development/contributing.md
