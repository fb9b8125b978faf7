def local_cluster(n_workers=1, threads_per_worker=2):
    """A dask client on loopback, with no fixed port, so that tests can run side by side."""
    from dask.distributed import Client

    return Client(
        n_workers=n_workers,
        threads_per_worker=threads_per_worker,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    )
