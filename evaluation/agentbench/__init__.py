"""Loaders and graders for AgentBench's four task sets."""
