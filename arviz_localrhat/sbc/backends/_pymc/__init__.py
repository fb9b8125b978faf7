"""The PyMC backend. Importing its modules imports PyMC."""
