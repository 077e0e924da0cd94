#!/bin/sh
# Leads the process group of one command. Sends the group each signal that is named on stdin, and
# ends the group once stdin closes, which it does however the supervisor dies.
# $1 is an entry of the command's environment, by which descendants outside the group are found.
# It is empty for a launcher that tracks them itself.
trap '' HUP INT TERM
mark=$1
strays=

find_strays() {
  {
    grep -lsFe "$mark" /proc/[0-9]*/environ
    ps -A -o pid= -o ppid= -o pgid=
  } | awk -v group=$$ '
    /^\// { split($0, path, "/"); marked[path[3]] = 1; next }
    { parent[$1] = $2; member[$1] = ($3 == group) }
    END {
      for (pid in marked) if (!member[pid]) print pid
      for (pid in parent) {
        at = pid
        for (depth = 0; depth < 64 && (at in parent) && !member[at]; depth++) at = parent[at]
        if (at != pid && member[at] && !(pid in marked)) print pid
      }
    }'
}

send() {
  if [ -n "$mark" ]; then
    strays=$(find_strays)
    mark=
  fi
  # shellcheck disable=SC2086 # a list of numbers
  kill -s "$1" $strays 0
}

while read -r signal; do send "$signal"; done
send TERM
sleep 1
send KILL
