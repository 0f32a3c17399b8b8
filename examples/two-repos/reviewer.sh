# Plays the reviewer.
findings='[]'
if sh users.sh | grep -q password; then
    findings='[{ title: The API gives out passwords, priority: P0, file: api.conf, line: 2, impact: Any client can read them. }]'
fi
cat > "$MISSION_OUTPUT" <<END
summary: The API and the page now give each user's email.
criteria:
  - { id: R1, verdict: met, evidence: users.sh prints it. }
  - { id: R2, verdict: met, evidence: page.sh has a column for it. }
findings: $findings
END
