"""The built-in catalogue, installed as `agentzoo_model_cards`: data only, one folder per agent."""
