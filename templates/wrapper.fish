# Only a run writes to the file, so `autopilot status` leaves you where you are.
function autopilot
    set -l file (mktemp); or return
    AUTOPILOT_CD_FILE=$file command autopilot $argv
    set -l code $status
    set -l worktree (command cat $file)
    command rm -f $file
    if test $code -eq 0; and test -d "$worktree"
        cd $worktree
    end
    return $code
end
