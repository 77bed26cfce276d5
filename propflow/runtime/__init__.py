"""Process entry points, background services, health probes, logs and metrics."""
