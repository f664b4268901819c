# shellcheck shell=bash disable=SC2154 # common.sh sets the variables.
# The ranks give up on an output folder that hangs. A script would wait for it for ever, and keep the job's nodes.

descendants_of() {
  local child children
  read -ra children <"/proc/$1/task/$1/children"
  for child in "${children[@]}"; do
    echo "$child"
    descendants_of "$child"
  done
}

# watch_output PID SECONDS: a process that waits for a network file system heeds no signal but the one that kills it.
watch_output() {
  local second=0 stuck
  while sleep 1 && kill -0 "$1"; do
    ((++second % 10 == 0)) || continue
    timeout --foreground --signal=KILL "$2" ls "$output"
    [[ $? == @(124|137) ]] || continue
    mapfile -t stuck < <(descendants_of "$1")
    kill -ALRM "$1"
    kill -KILL "${stuck[@]}"
    for second in {1..30}; do sleep 1 && kill -0 "$1" || return; done
    kill -KILL "$1"
  done
}

# The wait is long, since a run loses nothing by an outage that ends within a check.
stop_if_output_hangs() {
  trap 'stop "$output does not answer. Once it does, go on with --resume $output"' ALRM
  (watch_output $$ "${CLUSTERSTRESS_FOLDER_SECONDS:-900}" </dev/null &>/dev/null &)
}
