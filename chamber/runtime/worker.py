"""The training worker: a short-lived, low-priority process, so that training can stall no poll."""

import os
import subprocess
import sys
from pathlib import Path

from chamber.config.chamber import ChamberConfig
from chamber.config.forecast import ForecastConfig
from chamber.runtime.retraining import retrain
from chamber.storage.store import Store


def start_worker(data_dir: Path, chamber: ChamberConfig, now: int) -> subprocess.Popen[str]:
    """On success its output is the outcome in words; otherwise the error."""
    arguments = [str(data_dir), chamber.name, chamber.forecast.model_dump_json(), str(now), *chamber.channels]
    environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    # Only the daemon itself may speak to systemd.
    environment.pop("NOTIFY_SOCKET", None)
    worker = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=environment,
        text=True,
    )
    os.setpriority(os.PRIO_PROCESS, worker.pid, 19)
    return worker


def _main(data_dir: str, chamber: str, config: str, now: str, *channels: str) -> None:
    with Store.open(Path(data_dir)) as store:
        print(retrain(store, chamber, channels, ForecastConfig.model_validate_json(config), int(now)).message)


if __name__ == "__main__":
    _main(*sys.argv[1:])
