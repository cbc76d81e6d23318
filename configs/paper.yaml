# The system as Kokkinos and Maragos published it. `train` reads this; the model file then holds all of it.
train:
  grey: true
  edges: brightness-gradient
  cell: 0              # regional minima as markers
  detector: paper      # parts with keypoints, else the codebook
  examples: 100        # the most frontal faces
  masked_examples: 40  # side views of cars
  codebook_entries: 48
  observer_steps: 0
  e_step: sigmoid
  fusion: mean
