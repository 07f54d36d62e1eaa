"""A user's own physics, of which the GP learns only what it leaves over."""
