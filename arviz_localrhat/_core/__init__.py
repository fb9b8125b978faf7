"""Arrays in, arrays out. Nothing here knows xarray or ArviZ."""
