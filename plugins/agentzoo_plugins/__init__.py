"""The built-in plugins. They register and work exactly as a third party's would."""
