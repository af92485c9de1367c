# The organiser's settings. `simpletext bundle` turns them into one Codabench bundle for each subtask.
# Paths are relative to this file. `simpletext tasks` and `simpletext metrics` list the names that it may use.

title: "CLEF SimpleText: {task}"
image: logo.png
docker_image: codalab/codalab-legacy:py312
registration_auto_approve: true
# contact_email: organisers@example.org
# queue: the vhost UUID of your own compute queue

terms: pages/terms.md
pages:
  - {title: Overview, file: pages/overview.md}
  - {title: Data, file: pages/data.md}
  - {title: Evaluation, file: pages/evaluation.md}
  - {title: Submitting, file: pages/submitting.md}
  # Each subtask's own results, from `simpletext results -o results`. Bundles omit the page until it exists.
  # - {title: Results, file: "results/{subtask}/results.md"}

# The data root, with a collection in each TASK/SPLIT/. The default, reference_data, holds the demo data.
# Set it before you import your own: `simpletext import` then writes there, and `bundle` and --subtask read it.
# data: data

# Python files that declare your own metrics, tasks or baselines. The bundles make their source public.
# plugins: [plugins/my_task.py]

# Without this key, each task that has data is one subtask.
# subtasks:
#   sentences: {task: simplification, title: Task 1.1, level: sentence}
#   documents: {task: simplification, title: Task 1.2, level: document, metrics: [default, bertscore]}
# A subtask may also set `summary`, `queue` and `docker_image`, and add to `pages` and `fact_sheet`.

# The starting kit contains these splits with their references, if a task has them.
training_splits: [train]

# A date means that whole day. It may have a time, and its own time zone: 2027-05-15 AoE, 2027-05-15 18:00 Europe/Paris.
timezone: UTC
phases:
  - name: Development
    split: dev
    references: public    # in the starting kit and on the server
    start: 2027-01-01
    end: 2027-04-30
    max_submissions_per_day: 10
    max_submissions: 200
  - name: Test
    split: test
    references: sealed    # not in the bundle; `uploaded` gives a live leaderboard
    start: 2027-05-01
    end: 2027-05-15
    max_submissions_per_day: 5
    max_submissions: 10
    # hold_sources: true  # keeps the sources off Codabench until `start`; then run `update --apply`
    # min_coverage: 0.9   # rejects runs that cover fewer source items; by default any coverage is accepted
  # Once Test has ended and is set to `uploaded`, its split can stay open:
  # - {name: Post-competition, split: test, references: uploaded, start: 2027-06-01}

leaderboard:
  submission_rule: Force_Latest_Multiple
  # primary: {simplification: bleu}
  # columns: {simplification: [sari, bleu, fkgl]}

# The upload form asks for the run's name, and for any further fields listed here:
# fact_sheet:
#   method: {title: Method, required: true, on_leaderboard: true}
#   manual: {title: Edited manually, type: checkbox}

# Teams, and which runs count in the official results. A run is named by its run id or its submission id.
# results:
#   teams: {UniAlpha: [alpha1, alpha2]}   # otherwise the fact sheet's `team`, and then the account
#   max_runs: 3
#   select: last                          # last, first, best, or the key of a fact-sheet checkbox
#   exclude: {gamma_task11_oracle: Used the test references}
#   unofficial: [delta_task11_postdeadline]
#   accept_late: [1077]
