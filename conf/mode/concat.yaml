# The prime stands in the context, and no weight changes.
_target_: ife.modes.concat.Concat
name: concat
