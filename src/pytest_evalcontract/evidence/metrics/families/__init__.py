"""The built-in metrics, one module a family. `registry` gives them their ids."""
