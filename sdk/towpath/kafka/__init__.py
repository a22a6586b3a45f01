"""How the runtime and the control plane reach a cluster, and what they say when they cannot."""
