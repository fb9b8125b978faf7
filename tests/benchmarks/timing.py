import time

from matplotlib import pyplot


def best_time(work, budget=1.0, warm=True):
    """The fastest of as many calls as fit in the budget, after one call to warm up."""
    if warm:
        work()
    times = []
    while sum(times) < (budget if len(times) > 2 else max(budget, 2)) and len(times) < 200:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
        pyplot.close("all")
    return min(times)


def duration(seconds):
    if seconds >= 1:
        return f"{seconds:.1f} s"
    return f"{seconds * 1e3:.{0 if seconds >= 0.01 else 1 if seconds >= 0.001 else 2}f} ms"


def ratio(value):
    return f"{value:,.{0 if value >= 10 else 1 if value >= 2 else 2}f}×"
