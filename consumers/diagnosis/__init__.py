"""Why a consumer is in trouble. Lag is a signal; this is the cause, and the next step."""
