"""What a lane reads (`Turn`), what it returns (`Step`), and what a step's effect writes through (`EffectContext`)."""
