API=$MISSION_REPO_HOME sh page.sh > page.html && grep "${1:-ada}" page.html
