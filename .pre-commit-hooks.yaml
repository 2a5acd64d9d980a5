- id: evalcontract-check
  name: evalcontract check
  description: Load every evaluation contract and report its faults, without running anything.
  entry: evalcontract check
  language: python
  types: [yaml]
  pass_filenames: false # a contract can be broken by a change to a file that it includes
