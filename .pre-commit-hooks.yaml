- id: dq-scan
  name: dq-scan
  description: Fails if the commit weakens or deletes a data test, or adds a confirmed finding.
  entry: dq-scan audit --base HEAD
  language: python
  pass_filenames: false
  # A commit that only deletes a test passes no file name, and must still be checked.
  always_run: true
