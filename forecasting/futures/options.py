"""Names the paper's models, and declares the options that the commands share. It imports nothing heavy."""

from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal

from forecasting.errors import InputError
from forecasting.tables.options import TableOptions, in_panel

DEFAULT_MODEL = "vmd-jade-attention-bilstm"
NO_CHANGE = "no-change"
MAX_HORIZON = 250  # periods ahead
LOOK_AHEAD_WARNING = (
    "The paper's protocol looks ahead: it decomposes and scales the whole series, test span included. "
    "These figures cannot be achieved in real forecasting."
)

_RANGES = {
    "horizon": (1, MAX_HORIZON),
    "level": (10, 99.9),
    "seed": (0, 2**63),
    "modes": (1, 20),
    "jobs": (1, 1024),
}

_question, _data = in_panel("What to forecast"), in_panel("Prices and factors")
_method, _running, _output = in_panel("Method"), in_panel("Running"), in_panel("Output")

BudgetName = Literal["quick", "default", "long"]
Period = Literal["row", "week", "month"]
Protocol = Literal["causal", "paper"]


@dataclass(frozen=True)
class ModelSpec:
    learner: Literal["none", "svr", "dense", "rnn", "gru", "lstm"]
    bidirectional: bool = False
    attention: bool = False
    optimiser: Literal["jade", "de"] | None = None
    decomposition: Literal["vmd", "emd"] | None = None

    @property
    def neural(self) -> bool:
        return self.learner not in ("none", "svr")

    def fewest_prices(self, horizon: int = 1) -> int:
        """Count the prices needed before the first forecast. Even no change needs some, for its interval."""
        # A learner loses a horizon at the end, and one on each side of the rows held out from it.
        return 12 if self.learner == "none" else 32 + 4 * (horizon - 1)


_TUNED_BILSTM = ModelSpec("lstm", bidirectional=True, attention=True, optimiser="jade")
MODELS = {
    NO_CHANGE: ModelSpec("none"),
    "svr": ModelSpec("svr"),
    "bpnn": ModelSpec("dense"),
    "rnn": ModelSpec("rnn"),
    "gru": ModelSpec("gru"),
    "lstm": ModelSpec("lstm"),
    "de-attention-bilstm": replace(_TUNED_BILSTM, optimiser="de"),
    "jade-attention-lstm": replace(_TUNED_BILSTM, bidirectional=False),
    "jade-bilstm": replace(_TUNED_BILSTM, attention=False),
    "jade-attention-bilstm": _TUNED_BILSTM,
    "emd-jade-attention-bilstm": replace(_TUNED_BILSTM, decomposition="emd"),
    DEFAULT_MODEL: replace(_TUNED_BILSTM, decomposition="vmd"),
}


def _date(name: str, text: str) -> Any:
    return _data(text, "YYYY-MM-DD", name, formats=["%Y-%m-%d", "%Y/%m/%d", "%Y%m%d"])


_TARGET = "The column to forecast; by default the close. May be repeated."
_HORIZON = f"How many trading days (or weeks, or months) ahead, up to {MAX_HORIZON}; by default 1."
_LEVEL = "The percentage of prices that an interval is to hold."
_CLOSED = (
    "Coming days on which the market is shut, beyond weekends and the holidays that fell on the "
    "same date in earlier years. May be repeated."
)
_VALIDATE_FROM = "The search scores its candidates from here to the test span."
_TEST_FROM = "The first price to test on; by default the last fifth, up to 250."
_EVERY = "Forecast each row (the default), or each week's or month's last."
_FACTOR = (
    "A further input: COLUMN, FILE or FILE:COLUMN. Add @DAYS if it is published that many days "
    "after its date. May be repeated."
)
_OTHER_COLUMNS = "Also use those of FILE's other columns that have led the price."
_PROTOCOL = "causal uses the past alone; paper looks ahead, as the paper does."
_MODES = "The number of modes; by default the residual ratio decides."
_SIZES = "No search: train at the sizes and K that the paper publishes for this case."
_CHECKPOINTS = "Keep the search here, so that the same command resumes it."
_MODEL = f"One of {', '.join(MODELS)} (the default). no-change gives the range alone, at once."


@dataclass(frozen=True)
class CommonOptions(TableOptions):
    """Every command has these options."""

    target: Annotated[list[str] | None, _question(_TARGET, "HEADER")] = None
    horizon: Annotated[int | None, _question(_HORIZON, "N")] = None
    level: Annotated[float, _question(_LEVEL, "P")] = 90.0
    closed: Annotated[list[str] | None, _question(_CLOSED, "DATE[..DATE]")] = None
    start: Annotated[datetime | None, _date("--from", "Ignore earlier prices.")] = None
    end: Annotated[datetime | None, _date("--to", "Ignore later prices.")] = None
    validate_from: Annotated[datetime | None, _date("--validate-from", _VALIDATE_FROM)] = None
    test_from: Annotated[datetime | None, _date("--test-from", _TEST_FROM)] = None
    every: Annotated[Period | None, _data(_EVERY)] = None
    factor: Annotated[list[str] | None, _data(_FACTOR, "SOURCE")] = None
    other_columns: Annotated[bool, _data(_OTHER_COLUMNS)] = True
    budget: Annotated[BudgetName, _method("How long to search.")] = "default"
    protocol: Annotated[Protocol, _method(_PROTOCOL)] = "causal"
    seed: Annotated[int, _method("The same seed gives the same result.", "N")] = 0
    modes: Annotated[int | None, _method(_MODES, "K")] = None
    sizes: Annotated[Literal["pulp", "corn"] | None, _method(_SIZES)] = None
    jobs: Annotated[int | None, _running("Processes; by default one a core, up to 8.", "N")] = None
    cluster: Annotated[str | None, _running("A Dask scheduler to spread the work over.", "ADDRESS")] = None
    checkpoints: Annotated[Path | None, _running(_CHECKPOINTS, "DIR")] = None
    json: Annotated[bool, _output("Print JSON.", None, "--json")] = False
    report: Annotated[Path | None, _output("Write a report with charts. It works offline.", "F.html")] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, (least, most) in _RANGES.items():
            if (value := getattr(self, name)) is not None and not least <= value <= most:
                unit = "a percentage" if name == "level" else "a number"
                raise InputError(f"--{name} {value}: give {unit} from {least} to {most}.")

    @property
    def looks_ahead(self) -> bool:
        return self.protocol == "paper"

    @property
    def periods_ahead(self) -> int:
        return self.horizon or 1


@dataclass(frozen=True)
class Options(CommonOptions):
    """Says all that is needed to backtest one model."""

    model: Annotated[str | None, _method(_MODEL, "NAME")] = None
    predictions: Annotated[Path | None, _output("Write date,predicted,lower,upper,actual.", "F.csv")] = None
    save: Annotated[Path | None, _output("Save the model, to reuse on newer prices.", "F.json")] = None
    load: Annotated[Path | None, _method("Use a saved model instead of fitting one.", "F.json")] = None

    @property
    def model_name(self) -> str:
        name = DEFAULT_MODEL if self.model in (None, "default") else str(self.model).lower()
        if name not in MODELS:
            raise InputError(f"--model {self.model} is unknown. Choose from default, {', '.join(MODELS)}.")
        return name

    @property
    def spec(self) -> ModelSpec:
        return MODELS[self.model_name]
