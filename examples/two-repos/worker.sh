# Plays a coding agent.
edit() { sed "$1" "$2" > "$TMPDIR/edited" && cat "$TMPDIR/edited" > "$2"; }
case $MISSION_TICKET in
    field) edit 's/^fields=.*/fields=1-4/' api.conf ;;
    column) edit 's/^columns=.*/columns=name email/' page.conf ;;
    fix-*) edit 's/^fields=.*/fields=1-3/' api.conf ;;
    update-web) edit '/^<<<<<<< /,/^=======/d; /^>>>>>>> /d; s/^columns=.*/columns=name role email/' page.conf ;;
esac
