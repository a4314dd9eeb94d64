"""statsforecast's MSTL on hourly values, with a daily and a weekly season."""

import statistics
import time

import numpy as np
import pandas as pd
from statsforecast import StatsForecast
from statsforecast.models import MSTL
from statsforecast.utils import ConformalIntervals


def follow(file: str, known: int, origins: int, steps: int) -> tuple[float, list[list[float]]]:
    """The median seconds to forecast after one more value, and the forecasts. Like ours, it is fitted only once."""
    y, times, forecasts = np.load(file), [], []
    model = MSTL(season_length=[24, 168]).fit(y[:known])
    for origin in range(known + 1, known + origins + 1):
        start = time.perf_counter()
        forecasts.append(model.forward(y[:origin], steps, level=[90])["mean"].tolist())
        times.append(time.perf_counter() - start)
    return statistics.median(times), forecasts


def fleet(file: str, steps: int, cores: int) -> tuple[float, dict[str, list[list[float]]]]:
    """The seconds from a CSV file to all its series' forecasts with conformal intervals; and value, lower and upper."""
    start = time.perf_counter()
    rows = pd.read_csv(file, parse_dates=["time"]).melt("time", var_name="unique_id", value_name="y")
    found = StatsForecast([MSTL(season_length=[24, 168])], freq="h", n_jobs=cores).forecast(
        df=rows, h=steps, level=[90], time_col="time", prediction_intervals=ConformalIntervals(n_windows=5, h=steps)
    )
    seconds = time.perf_counter() - start
    columns = ["MSTL", "MSTL-lo-90", "MSTL-hi-90"]
    return seconds, {name: own[columns].to_numpy().tolist() for name, own in found.groupby("unique_id")}
