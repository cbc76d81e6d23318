# The recipe of the shipped face model. docs/models.md has the command.
train:
  held_back: 0
  pretrained: false
  occluders: occluders
  roll: 0.35
  fringes: 0.35
  detector: net
  detector_steps: 30000
  observer_steps: 40000
  e_step_steps: 28000
  learning_rate: 0.15
  caution: 0.2
