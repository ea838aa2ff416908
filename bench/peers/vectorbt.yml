# vectorbt conflicts with environment.yml, so it has its own: micromamba create -y -p DIR -f vectorbt.yml
channels: [conda-forge]
dependencies:
  - vectorbt
