"""The rules that watch a home. Each owns its state, behind the interface in `base`."""
