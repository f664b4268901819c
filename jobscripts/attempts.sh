# shellcheck shell=bash disable=SC2154 # common.sh sets the variables.
# Takes a run to its end, by resuming it without each node that is lost.

# keep_hosts_named REASON <NAMES: takes the others out of `hosts`.
keep_hosts_named() {
  local host name kept=()
  local -A is_named=()
  while read -r name; do [[ -z $name ]] || is_named[$name]=1; done
  for host in "${hosts[@]}"; do
    if [[ -n ${is_named[${name_of[$host]}]:-} ]]; then kept+=("$host"); else say "$host stays out: $1"; fi
  done
  hosts=("${kept[@]}")
}

names_of_hosts() {
  local host
  for host in "${hosts[@]}"; do echo "${name_of[$host]}"; done
}

drop_blamed_hosts() {
  [[ ! -s $1/drain.txt ]] || keep_hosts_named "${1##*/} found it at fault" < <(names_of_hosts | grep -vxFf "$1/drain.txt")
}

# One launch asks them all, since Slurm allows a job only so many steps. Each is asked alone only if that fails.
drop_silent_hosts() {
  local host
  ((${#hosts[@]} > 0)) || return 0
  (time_limit_s=120 launch 1 "$(commas "${hosts[@]}")" plan --json) &>/dev/null && return
  on_each_host ask_for_plan
  keep_hosts_named "it no longer answers" < <(
    for host in "${hosts[@]}"; do grep -q '"rank":' "$logs/$host.plan" && echo "${name_of[$host]}"; done
  )
}

has_begun_a_check() { grep -qs -m1 '"kind":"check"' "$1"/{,attempt-*/}journals/rank-0.jsonl; }

# A rank that dies while MPI starts leaves no journal, so nobody is named.
died_while_starting() { grep -qs '"kind":"signal"' "$1/journals/rank-0.jsonl" && ! has_begun_a_check "$1"; }

drop_hosts_not_in_run() {
  local names
  has_begun_a_check "$1" || return 0 # Until then, a run takes any nodes.
  names=$(sed -n 's/.*{"rank": *[0-9]*, *"host": *"\([^"]*\)".*/\1/p' "$1/report.json")
  keep_hosts_named "it had no part in ${1##*/}" <<<"$names"
}

# attempt FOLDER [OPTION...]: starts the run on all `hosts`, or resumes it there. The status is the run's verdict.
attempt() {
  if [[ -f $1/report.json ]]; then
    say "Resuming $1 on ${#hosts[@]} node(s)"
    run_into "$1" "$(commas "${hosts[@]}")" --resume "$1"
  else
    run_into "$1" "$(commas "${hosts[@]}")" "${@:2}"
  fi
}

# run_to_the_end FOLDER [OPTION...]: the status is the run's verdict. Each attempt has fewer nodes than the last, so a
# run that is cancelled, or that stalls without a culprit, is not tried again. One stopped as it started is, once.
run_to_the_end() {
  local verdict=$setup attempts=0 count
  if [[ -d $1/journals ]]; then # An earlier job began it.
    verdict_of "$1"
    verdict=$?
    ! is_complete "$1" || return "$verdict"
    drop_blamed_hosts "$1"
    [[ ! -f $1/report.json ]] || drop_hosts_not_in_run "$1"
  fi
  while count=${#hosts[@]} && ((count > 0)); do
    attempt "$@"
    verdict=$?
    ! is_complete "$1" || return "$verdict"
    if ((++attempts >= ${CLUSTERSTRESS_ATTEMPTS:-16})) || job_is_nearly_over; then break; fi
    drop_blamed_hosts "$1"
    drop_silent_hosts
    ((${#hosts[@]} < count)) || { ((attempts == 1)) && died_while_starting "$1"; } || break
  done
  [[ ! -f $1/report.json ]] || ((${#hosts[@]} == 0)) ||
    say "The run is unfinished. To go on with it, give this script the same options and --resume $output"
  return "$verdict"
}
