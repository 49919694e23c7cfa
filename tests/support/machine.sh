# shellcheck shell=bash disable=SC2034,SC2153,SC2154 # the scripts that source this set $dir, $TOOLS and $SERVERS
# What the harnesses share: fetching servers, starting them, and keeping them off the host.

CACHE=${XDG_CACHE_HOME:-$HOME/.cache}
# These are unpacked and not installed: no service starts, now or at the next boot, and the
# machine's own containerd or busybox stays as it is.
UNPACKED=$CACHE/benchfold-servers
PATH=$UNPACKED/usr/bin:$UNPACKED/usr/sbin:$UNPACKED/bin:$PATH:/usr/sbin

NAMESPACES=$(dirname "${BASH_SOURCE[0]}")/namespaces

fail() {
  echo "$*" >&2
  exit 1
}

unpack() { # PACKAGE FOLDER
  mkdir -p "$2"
  (cd "$2" && apt-get download -qq -o APT::Sandbox::User=root "$1")
  dpkg-deb --extract "$2/$1"_*.deb "$2"
  rm "$2/$1"_*.deb
  touch "$2/$1.done"
}

spawn() { # NAME COMMAND...
  setsid "${@:2}" </dev/null >"$dir/$1.log" 2>&1 &
}

wait_for() { # WHAT COMMAND...
  local deadline=$((SECONDS + 180))
  until "${@:2}" >/dev/null 2>&1; do
    if ((SECONDS > deadline)); then
      tail -n 15 "$dir"/*.log >&2
      fail "gave up waiting for $1"
    fi
    sleep 0.3
  done
}

check_machine() {
  [[ $(uname) == Linux ]] || fail "it needs Linux"
  ((EUID == 0)) || fail "it needs root, to run containers"
  command -v apt-get >/dev/null || fail "it needs apt-get, to fetch containerd and other servers"
  unshare --net --mount --pid --uts --cgroup --fork true 2>/dev/null ||
    fail "it needs the right to make namespaces, which an unprivileged container lacks"
  [[ ! -e /sys/fs/cgroup/cgroup.type ]] ||
    fail "it needs the root of cgroup v2; start this container with --cgroupns host"
}

# Installs each of $TOOLS (PACKAGE:PROGRAM, or a library) that the machine lacks, and unpacks each of $SERVERS.
install_packages() {
  local tool server tools=() servers=()
  for tool in "${TOOLS[@]}"; do
    { command -v "${tool#*:}" || dpkg-query --show --showformat '${Status}' "$tool" | grep ' installed$'; } >/dev/null 2>&1 ||
      tools+=("${tool%:*}")
  done
  for server in "${SERVERS[@]}"; do [[ -e $UNPACKED/$server.done ]] || servers+=("$server"); done
  ((${#tools[@]} + ${#servers[@]} == 0)) || apt-get update -qq
  ((${#tools[@]} == 0)) ||
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${tools[@]}"
  for server in "${servers[@]}"; do unpack "$server" "$UNPACKED"; done
}

# In new namespaces: gives a container runtime its own cgroups and state.
isolate_runtime() {
  local controller place
  mount -t tmpfs tmpfs /sys/fs/cgroup
  if grep -q '^[1-9].*memory' /proc/self/cgroup; then
    for controller in cpu cpuacct cpuset memory devices freezer blkio pids; do
      mkdir /sys/fs/cgroup/$controller
      mount -t cgroup -o $controller cgroup /sys/fs/cgroup/$controller
    done
    mkdir /sys/fs/cgroup/systemd
    mount -t cgroup -o none,name=systemd cgroup /sys/fs/cgroup/systemd
  else
    mount -t cgroup2 cgroup2 /sys/fs/cgroup
    # A cgroup that has processes of its own cannot give its controllers to others.
    mkdir /sys/fs/cgroup/init
    echo $$ >/sys/fs/cgroup/init/cgroup.procs
    for controller in $(</sys/fs/cgroup/cgroup.controllers); do
      echo "+$controller" >/sys/fs/cgroup/cgroup.subtree_control
    done
  fi
  for place in /run /var/log /var/lib; do
    mkdir -p "$dir/root$place"
    mount --bind "$dir/root$place" $place
  done
  mount --make-rshared /
}

image_layer() { # FOLDER PROGRAM...: writes FOLDER/layer.tar, with busybox, PROGRAMs and their libraries
  local work=$1 applet program
  mkdir -p "$work"/fs/{bin,usr/local/bin}
  mkdir -m 1777 "$work/fs/tmp"
  cp "$(command -v busybox)" "$work/fs/bin/"
  for applet in $(busybox --list); do
    [[ $applet == busybox ]] || busybox ln -s busybox "$work/fs/bin/$applet"
  done
  for program in "${@:2}"; do
    command -v "$program" >/dev/null || fail "there is no $program to put into the image"
    program=$(command -v "$program")
    cp "$program" "$work/fs/usr/local/bin/"
    { ldd "$program" 2>/dev/null | grep -o '/[^ ]*' || true; } | xargs -r cp -L --parents -t "$work/fs"
  done
  tar -C "$work/fs" -cf "$work/layer.tar" .
}
