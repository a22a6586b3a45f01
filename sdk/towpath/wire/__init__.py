"""What the runtime and the control plane say to each other. `docs/protocol.md` is the reference."""
