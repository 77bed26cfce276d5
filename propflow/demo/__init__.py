"""The demo: a fictional portfolio, and a few weeks of model-written conversations run through the dispatcher."""
