# shellcheck shell=bash disable=SC2154 # common.sh sets the variables.
# Starts ranks on some hosts with the site's launcher, and explains why that failed.

readonly longest_list_in_an_argument=32768 # Linux refuses an argument of over 128 KiB.

choose_launcher() {
  local default=mpirun
  [[ -z ${SLURM_JOB_ID:-} ]] || default=srun
  read -ra launcher <<<"${CLUSTERSTRESS_LAUNCHER:-$default}"
  command -v "${launcher[0]}" >/dev/null ||
    stop "cannot find the launcher \"${launcher[0]}\". Name the site's MPI module in CLUSTERSTRESS_MODULES, install" \
      "openmpi-bin, or name another launcher in CLUSTERSTRESS_LAUNCHER."

  launcher_kind=wrapper
  [[ ${launcher[*]} != *'{'*'}'* ]] || return 0
  case ${launcher[0]##*/} in
    srun)
      launcher_kind=srun
      # Open MPI learns its ranks only through PMIx, which is seldom Slurm's default.
      if [[ $versions == *'Open MPI'* && $(srun --mpi=list 2>&1) == *pmix* ]]; then
        export SLURM_MPI_TYPE=${SLURM_MPI_TYPE:-pmix}
      fi
      ;;
    mpirun* | mpiexec*)
      launcher_kind=hydra
      if [[ $("${launcher[0]}" --version 2>&1) =~ Open\ MPI|OpenRTE ]]; then launcher_kind=open_mpi; fi
      ;;
  esac
}

# launch RANKS_PER_NODE HOST,HOST... [ARGUMENT...]: runs the program, for at most time_limit_s if that is set.
# It replaces the calling shell, so call it in a subshell.
launch() {
  local each=$1 list=$2 members word variable gpus hostfile='' allocation=()
  IFS=, read -ra members <<<"$list"
  local nodes=${#members[@]} ranks=$((each * ${#members[@]})) command=("${launcher[@]}")
  if [[ -n ${SLURM_JOB_ID:-} && $launcher_kind == wrapper ]]; then
    # Wrappers such as ibrun take their hosts and slots from these.
    allocation=(SLURM_NODELIST="$list" SLURM_JOB_NODELIST="$list" SLURM_NNODES="$nodes" SLURM_JOB_NUM_NODES="$nodes"
      SLURM_NTASKS="$ranks" SLURM_NPROCS="$ranks" SLURM_TASKS_PER_NODE="$each(x$nodes)" SLURM_OVERLAP=1)
  elif [[ -n ${SLURM_JOB_ID:-} && $launcher_kind != srun ]]; then
    # mpirun must still see the whole job, or it leaves the choice of nodes for its daemons to Slurm.
    allocation=(SLURM_TASKS_PER_NODE="$each(x$SLURM_JOB_NUM_NODES)" SLURM_OVERLAP=1)
  fi
  if ((${#list} > longest_list_in_an_argument)); then
    hostfile=$(mktemp -p "$logs") && printf '%s\n' "${members[@]}" >"$hostfile"
  fi
  gpus_on_each "${members[@]}"
  # As a variable, it also reaches the srun inside mpirun or a wrapper.
  ((gpus == 0)) || allocation+=(SLURM_GRES="gpu:$gpus")
  case $launcher_kind in
    srun)
      # The ranks that outlive a lost one get time to notice, since their journals are what names it.
      command+=(--nodelist="${hostfile:-$list}" --nodes="$nodes" --ntasks="$ranks" --ntasks-per-node="$each" --cpu-bind=none
        --overlap --no-kill --kill-on-bad-exit=0 --wait=$((stall_timeout_s + 15 + ranks / 100)))
      # NCCL and the peer copies need each rank to see all GPUs of its node.
      [[ -z ${SLURM_GPUS_PER_TASK:-} || ${launcher[*]} == *--gpu-bind* ]] || command+=(--gpu-bind=none)
      ;;
    open_mpi)
      if [[ -n $hostfile ]]; then
        sed -i "s/$/ slots=$each/" "$hostfile"
        command+=(--hostfile "$hostfile")
      else
        command+=(--host "${list//,/:$each,}:$each")
      fi
      command+=(-np "$ranks" --map-by "ppr:$each:node" --bind-to none)
      # A rank that is killed before it has recorded mpirun's signal looks like the one that died first.
      export OMPI_MCA_odls_base_sigkill_timeout=${OMPI_MCA_odls_base_sigkill_timeout:-$((1 + ranks / 500))}
      for variable in $(compgen -e | grep -E '^(PATH|LD_LIBRARY_PATH|NCCL_.*|UCX_.*)$'); do command+=(-x "$variable"); done
      ;;
    hydra)
      if [[ -n $hostfile ]]; then command+=(-f "$hostfile"); else command+=(-hosts "$list"); fi
      command+=(-np "$ranks" -ppn "$each")
      ;;
    wrapper)
      command=()
      for word in "${launcher[@]}"; do
        word=${word//'{hosts}'/$list} word=${word//'{nodes}'/$nodes} word=${word//'{ranks}'/$ranks}
        command+=("${word//'{ranks_per_node}'/$each}")
      done
      ;;
  esac
  exec env "${allocation[@]}" timeout --foreground --kill-after=10 "${time_limit_s:-0}" \
    "${command[@]}" "$program" "${@:3}" </dev/null
}

# despite_races LOG COMMAND...: runs the command in a subshell, and again if LOG then shows that it never got going.
# Open MPI's launchers share a folder on this host, and of many that start at once, one can lose a race for it.
despite_races() {
  local tries=0 status
  while :; do
    ("${@:2}")
    status=$?
    ((++tries < 3)) && grep -qs 'orte_session_dir failed' "$1" || return $status
  done
}

# Whether report.json says that the run has reached its end. That stands in its first lines.
is_complete() {
  local start=''
  [[ -r $1/report.json ]] && read -rN 200 start <"$1/report.json"
  [[ $start =~ \"complete\":\ *true ]]
}

# end_if_left_behind PID FOLDER: mpirun waits for ever for its daemon on a host that is cut off. The ranks make the file
# last-word when they give an attempt up. A launcher that outlasts that or the run's end by far is ended.
end_if_left_behind() {
  local waited_s=0 given_up earlier never
  count_attempts_given_up "$2"
  earlier=$given_up
  exec {never}<> <(:) # Thousands of these may be waiting, so they start no process to sleep.
  while ! read -rt 1 -u "$never" && kill -0 "$1" 2>/dev/null; do
    count_attempts_given_up "$2"
    ((given_up > earlier)) || is_complete "$2" || continue
    ((++waited_s < ${CLUSTERSTRESS_GRACE_SECONDS:-90})) || exec kill "$1"
  done
}

# Sets `given_up`. It lists no folder of journals, which has a file for each rank.
count_attempts_given_up() {
  local attempt
  given_up=0
  for attempt in "$1" "$1"/attempt-*; do
    [[ ! -e $attempt/journals/last-word ]] || ((++given_up))
  done
}

# Reads what a failed launch printed, and says what to do.
advice_on() {
  case $(cat) in
    *'not enough slots'* | *'More processors requested'* | *'more processes than the ppr'* | *'Requested node configuration is not'*)
      echo "The launcher has fewer slots than the ranks that are to run. Ask for whole nodes (sbatch --exclusive), give" \
        "mpirun the slots (slots=N in its hostfile, or --oversubscribe), or lower CLUSTERSTRESS_RANKS_PER_NODE."
      ;;
    *'libmpi'*'cannot open shared object'* | *'orted: '*'not found'* | *'prted: '*'not found'*)
      echo "MPI is missing on a node. Name the module of the MPI that the program was built with in CLUSTERSTRESS_MODULES," \
        "or install it on every node."
      ;;
    *'cannot open shared object'*)
      echo "A library is missing on a node. Name the modules that the program was built with in CLUSTERSTRESS_MODULES."
      ;;
    *'PMI'*'support'* | *'PMI2_Init'* | *'PMIx_Init'*)
      echo "This MPI cannot start under srun. Set CLUSTERSTRESS_LAUNCHER=mpirun, or SLURM_MPI_TYPE to one of srun --mpi=list."
      ;;
    *'run as root'*)
      echo "Open MPI refuses root, which clusterstress does not need. Run as another user, or set" \
        "OMPI_ALLOW_RUN_AS_ROOT=1 and OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1."
      ;;
    *)
      echo "Nothing was tested. If the lines above do not say why, check that each node can be reached without a" \
        "password, and sees the program and the output folder at the same paths."
      ;;
  esac
}

# The interface over which this host reaches another by name, unless that is itself InfiniBand.
management_interface() {
  local host address interface
  for host in "${hosts[0]}" "${hosts[-1]}"; do
    read -r address _ < <(getent ahostsv4 "$host") || continue
    interface=$(ip -o route get "$address" 2>/dev/null | sed -n 's/.* dev \([^ ]*\).*/\1/p')
    [[ -n $interface && $interface != lo && $(ip -o link show dev "$interface") != *link/infiniband* ]] || continue
    echo "$interface"
    return
  done
}

# A bad fabric port must not take down the channel that reports it. What the site has set already is kept.
keep_mpi_off_the_fabric() {
  local interface=${CLUSTERSTRESS_MANAGEMENT_INTERFACE:-$(management_interface)}
  [[ -n $interface && $interface != none ]] || return 0
  export OMPI_MCA_oob_tcp_if_include=${OMPI_MCA_oob_tcp_if_include:-$interface}
  export PRTE_MCA_prte_if_include=${PRTE_MCA_prte_if_include:-$interface}
  # Without GPUs, MPI carries HPL and the collectives, which belong on the fabric.
  if ((!has_gpus)) || [[ " ${options[*]} " == *' --device cpu '* || $versions != *'Open MPI'* ]]; then return 0; fi
  say "MPI's own traffic goes over $interface"
  export OMPI_MCA_pml=${OMPI_MCA_pml:-ob1} OMPI_MCA_btl=${OMPI_MCA_btl:-^openib,uct,ofi,usnic}
  export OMPI_MCA_coll=${OMPI_MCA_coll:-^hcoll,ucc} NCCL_SOCKET_IFNAME=${NCCL_SOCKET_IFNAME:-$interface}
  [[ -n ${OMPI_MCA_btl_tcp_if_exclude:-} ]] || export OMPI_MCA_btl_tcp_if_include=${OMPI_MCA_btl_tcp_if_include:-$interface}
}
