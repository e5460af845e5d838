"""Says which configuration won.

`seeds` sorts runs into groups that differ only in their seed, going by their `settings` and `run_names`.
`contests` gives each of those `groups` a value of one of the `measures` over their `shared_steps`, and
`verdicts` says which gaps between the groups are more than luck.
"""
