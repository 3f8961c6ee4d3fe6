# A builder or a reviewer of the night's benchmark. It does what its prompt says, in $1 seconds.
# Each line that it adds to $NIGHT_LOG has what happened, the task, the role and the time.
set -e
note() { echo "$1 $FAIRWAY_TASK $FAIRWAY_ROLE $(date +%s.%N)" >> "$NIGHT_LOG"; }
call() { note command; NIGHT_PART=agent fairway "$@"; }

note start
trap 'note end' EXIT
prompt=$(cat)
case $prompt in *"Add a line to "*) ;; *) prompt=$(call next) ;; esac
files=${prompt#*Add a line to }
files=${files%%;*}
sleep "$1"

if [ "$FAIRWAY_ROLE" = builder ]; then
    for file in $files; do echo "$FAIRWAY_TASK $FAIRWAY_STEP" >> "$file"; done
    git add --all
    git commit --quiet --message "Add the lines of $FAIRWAY_TASK"
    call submit --summary "Added the lines."
elif [ -z "${prompt##*It takes two tries*}" ] && ! grep -q "$FAIRWAY_TASK revise" $files; then
    call review "$FAIRWAY_TASK" --changes -m "One more line, please."
else
    call review "$FAIRWAY_TASK" --approve
fi
