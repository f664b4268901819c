# shellcheck shell=bash
# What the job scripts share. A script fills `hosts`, calls prepare, and then run_once or run_acceptance, which exit
# with the verdict. docs/acceptance.md lists the CLUSTERSTRESS_ variables that a site can set.
set +e -uo pipefail # A launcher's status means little, so each step looks at what came of it.
scripts=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
# shellcheck source=jobscripts/launchers.sh
source "$scripts/launchers.sh"
# shellcheck source=jobscripts/attempts.sh
source "$scripts/attempts.sh"
# shellcheck source=jobscripts/hung_folder.sh
source "$scripts/hung_folder.sh"
# shellcheck source=jobscripts/slurm.sh
source "$scripts/slurm.sh"

readonly pass=0 fail=1 setup=2 incomplete=3
readonly launches_a_second=64

hosts=()              # As the launcher knows them. Those that drop out are removed.
declare -A name_of=() # What each calls itself, which is what the reports say.
expected_hosts=''     # All of them, by those names, as a host list.
earlier_runs=()       # Those that found the faults which this job retests.
options=()            # For the run over all hosts.
screen_options=()     # Those that also make sense for one node alone.
output='' resumes=0 ranks_per_node=0 has_gpus=0 stall_timeout_s=120

say() { printf '== %s\n' "$*"; }

stop() {
  printf 'clusterstress: %s\n' "$*" >&2
  exit $setup
}

commas() { (IFS=, && echo "$*"); }

# Of a time such as 90, 2.5m or 1h, rounded up.
whole_seconds() {
  awk -v time="$1" 'BEGIN {
    seconds = time * (time ~ /m$/ ? 60 : time ~ /h$/ ? 3600 : time ~ /d$/ ? 86400 : 1)
    printf "%d\n", seconds + (seconds > int(seconds))
  }'
}

# Such as node[001-256],login. Every journal repeats the program's command line, so that must not grow with the job.
compress_hosts() {
  printf '%s\n' "$@" | sort --version-sort | uniq | awk '
    function end_range() { ranges = ranges (ranges == "" ? "" : ",") first (last == first ? "" : "-" last) }
    function end_family() {
      end_range()
      printf "%s%s", (families++ ? "," : ""), prefix (ranges ~ /[-,]/ ? "[" ranges "]" : ranges) suffix
      ranges = ""
    }
    {
      before = $0; number = after = ""
      if (match($0, /[0-9]+(\.[A-Za-z].*)?$/)) {
        before = substr($0, 1, RSTART - 1); number = after = substr($0, RSTART)
        sub(/\..*/, "", number); sub(/^[0-9]+/, "", after)
      }
      if (length(number) > 9) { before = $0; number = after = "" }
      is_kin = NR > 1 && number != "" && last != "" && before == prefix && after == suffix
      if (is_kin && number == sprintf("%0" length(first) "d", last + 1)) { last = number; next }
      if (is_kin) end_range(); else if (NR > 1) end_family()
      prefix = before; suffix = after; first = last = number
    }
    END { end_family(); print "" }'
}

load_modules() {
  [[ -n ${CLUSTERSTRESS_MODULES:-} ]] || return 0
  local start modules
  read -ra modules <<<"${CLUSTERSTRESS_MODULES//,/ }"
  set +u # Module systems use unset variables.
  for start in /etc/profile.d/{z00_lmod,lmod,modules}.sh; do
    # shellcheck disable=SC1090
    if ! command -v module >/dev/null && [[ -f $start ]]; then source "$start"; fi
  done
  module load "${modules[@]}" || stop "cannot load the modules in CLUSTERSTRESS_MODULES: ${modules[*]}"
  set -u
}

# Sets `program`: the one named, the one beside these scripts in a checkout or an installation, or the one on the PATH.
find_program() {
  local candidate candidates=("$scripts/../build/clusterstress" "$scripts/../../../bin/clusterstress" clusterstress)
  [[ -z ${CLUSTERSTRESS:-} ]] || candidates=("$CLUSTERSTRESS")
  for candidate in "${candidates[@]}"; do
    program=$(command -v "$candidate") && break
  done
  [[ -n $program ]] || stop "cannot find the program. Build it, load its module, or set CLUSTERSTRESS to its path."
  program=$(realpath "$program")
  versions=$("$program" --version 2>&1) || stop "$versions"$'\n'"$(advice_on <<<"$versions")"
}

read_options() {
  local profile=$1 words=() word
  for word in "${@:2}"; do
    if [[ $word == --*=* ]]; then words+=("${word%%=*}" "${word#*=}"); else words+=("$word"); fi
  done
  set -- "${words[@]}"
  while (($# > 0)); do
    case $1 in
      --output) ((resumes)) || output=${2:-} ;;
      --resume) output=${2:-} resumes=1 ;;
      --retest-of)
        [[ -f ${2:-}/runs.txt || -d ${2:-}/journals ]] || stop "--retest-of: \"${2:-}\" is not the folder of a run or of a job"
        earlier_runs+=("$(realpath "$2")")
        ;;
      --profile) profile=${2:-} ;;
      --expect-hosts) expected_hosts=${2:-} ;;
      --config | --checks | --skip | --device | --ports | --precisions | --time-scale | --stall-timeout | --sysfs-root | --kernel-log)
        options+=("${@:1:2}") screen_options+=("${@:1:2}")
        if [[ $1 == --stall-timeout ]]; then stall_timeout_s=$(whole_seconds "${2:-}"); fi
        ;;
      --share-gpus | --time-sliced) screen_options+=("$1") ;&
      *) options+=("$1") && shift && continue ;;
    esac
    shift 2 || stop "$1 needs a value"
  done
  options=(--profile "$profile" "${options[@]}")
  if [[ " ${options[*]} " == *' --dry-run '* ]]; then
    exec "$program" --nodes ${#hosts[@]} "${options[@]}" ${output:+--output "$output"}
  fi
  # The program says what is wrong with an option once, here, rather than once for each node.
  "$program" "${options[@]}" --list >/dev/null || exit $setup
  ((resumes)) || output=${output:-clusterstress-$(date +%Y%m%d-%H%M%S)${SLURM_JOB_ID:+-$SLURM_JOB_ID}}
  stop_if_output_hangs
  ((!resumes)) || [[ -d $output ]] || stop "--resume: \"$output\" is not the folder of an earlier job"
  output=$(realpath -m "$output")
  ((resumes)) || [[ -z $(ls -A "$output" 2>/dev/null) ]] || stop "$output is not empty, and an earlier run is never overwritten"
  logs=$(mktemp -d) || exit $setup
  trap 'rm -rf "$logs"; dismiss_standby' EXIT
}

# A launch takes up to 16 processes and threads, and 32 MiB, on this host.
room_for_launches() {
  local room threads
  room=$(awk '$1 == "MemAvailable:" { print int($2 / 32768) }' /proc/meminfo) threads=$(ulimit -u)
  [[ $threads == unlimited ]] || ((room < threads / 16)) || room=$((threads / 16))
  echo $((room < 64 ? 64 : room))
}

# Runs a function for each host, all at once. The first comes last, as it is usually the one busy starting the others.
on_each_host() {
  local host started=0 room=${CLUSTERSTRESS_AT_ONCE:-$(room_for_launches)}
  for host in "${hosts[@]:1}" "${hosts[@]:0:1}"; do
    ((started < room)) || wait -n
    "$1" "$host" &
    ((++started % launches_a_second)) || sleep 1
  done
  wait
}

launch_plan() { time_limit_s=120 launch 1 "$1" plan --json >"$logs/$1.plan" 2>"$logs/$1.errors"; }

ask_for_plan() { despite_races "$logs/$1.errors" launch_plan "$1"; }

# Learns each host's name and how many ranks cover it, and drops those that do not answer.
survey_hosts() {
  local host ranks answering=() silent=()
  on_each_host ask_for_plan
  for host in "${hosts[@]}"; do
    ranks=$(grep -c '"rank":' "$logs/$host.plan")
    name_of[$host]=$(sed -n 's/.*"host": *"\([^"]*\)".*/\1/p;T;q' "$logs/$host.plan")
    if ((ranks > 0)); then answering+=("$host"); else silent+=("$host") name_of[$host]=$host; fi
    if [[ ${name_of[$host]%%.*} != "${host%%.*}" && " ${hosts[*]} " == *" ${name_of[$host]%%.*} "* ]]; then
      stop "a launch on $host ran on ${name_of[$host]}. List each node once, or tell the launcher its hosts by" \
        "putting {hosts} in CLUSTERSTRESS_LAUNCHER."
    fi
    # The most, since a node that has lost a GPU asks for too few.
    ((ranks <= ranks_per_node)) || ranks_per_node=$ranks
    if grep -q '"gpu": *{' "$logs/$host.plan"; then has_gpus=1; fi
  done
  if ((${#silent[@]} > 0)); then
    say "The program does not start on $(commas "${silent[@]}"). From ${silent[0]}:"
    cat "$logs/${silent[0]}".{plan,errors} | tee "$logs/refusal" >&2
    ((${#answering[@]} > 0)) || stop "$(advice_on <"$logs/refusal")"
  fi
  hosts=("${answering[@]}")
  ranks_per_node=${CLUSTERSTRESS_RANKS_PER_NODE:-${SLURM_NTASKS_PER_NODE:-$ranks_per_node}}
  [[ $ranks_per_node =~ ^[1-9][0-9]*$ ]] || stop "the ranks for each node must be a number, not \"$ranks_per_node\""
}

# prepare DEFAULT_PROFILE [OPTION...]
prepare() {
  load_modules
  find_program
  read_options "$@"
  choose_launcher
  survey_hosts
  expected_hosts=${expected_hosts:-$(compress_hosts "${name_of[@]}")}
}

# The verdict in a folder's report.json as an exit status, after rebuilding the report of a run that was cut short.
verdict_of() {
  if ! is_complete "$1"; then
    [[ -n $(ls -A "$1" 2>/dev/null) ]] || return $setup
    say "The run did not reach its end. Judging the journals that it left"
    "$program" report "$1"
    return
  fi
  case $(grep -o -m1 '"verdict": *"[a-z]*"' "$1/report.json" | head -1) in
    *'"pass"') return $pass ;;
    *'"fail"') return $fail ;;
    *'"setup"') return $setup ;;
    *) return $incomplete ;;
  esac
}

# run_into FOLDER HOST_LIST [OPTION...]: one launch, whose verdict is the status.
run_into() {
  local errors=$logs/${1##*/}.launcher
  # Not a pipeline, which would wait for any ssh that outlives the launcher.
  (
    launcher_pid=$BASHPID
    end_if_left_behind "$launcher_pid" "$1" >/dev/null 2>&1 &
    launch "$ranks_per_node" "$2" --output "$1" "${@:3}"
  ) 2> >(tee "$errors" >&2)
  if [[ -z $(ls -A "$1" 2>/dev/null) ]]; then
    sleep 1 # For tee.
    advice_on <"$errors" >&2
  fi
  verdict_of "$1"
}

run_once() {
  ((${#earlier_runs[@]} == 0)) || stop "--retest-of needs acceptance.sbatch or run-hostfile; give that the --profile"
  [[ ! -d $output/screen ]] || stop "--resume: $output holds an acceptance job; give it to the script that began it"
  say "Testing ${#hosts[@]} node(s) with $ranks_per_node rank(s) on each"
  run_to_the_end "$output" --expect-hosts "$expected_hosts" "${options[@]}"
  exit
}
