title: Show each user's email
requirements:
  criteria:
    - id: R1
      text: The API gives each user's email.
      check: sh test.sh email
    - id: R2
      text: The page shows it.
      repo: web
      check: sh test.sh ada@example.invalid
tickets:
  - id: field
    title: Give the email in the API
    covers: R1
  - id: column
    title: Add a column for the email
    repo: web
    needs: field
    covers: R2
