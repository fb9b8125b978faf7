"""The NumPyro backend. Importing its modules imports JAX."""
