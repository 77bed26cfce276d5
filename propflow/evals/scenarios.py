"""Schema and parser for scenario files (JSON Lines, one scenario per line)."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, Discriminator, Field, Tag, ValidationError

from conversations.channels.registry import get_adapter
from conversations.models import Channel
from knowledge.data_files import load_toml

DATA = Path(__file__).parent / "data"
PORTFOLIO = DATA / "portfolio.json"
CORPUS = DATA / "corpus.jsonl"
DEFAULT_START = datetime(2027, 3, 2, 17, tzinfo=UTC)
PROSPECT_PHONE = "+12025550199"  # Not in the example portfolio.
STEP_INTERVAL = timedelta(minutes=1)
NEWEST_ORDER_PLACEHOLDER = "$new"  # Replaced by the number of the most recently opened work order.


class ScenarioError(Exception):
    """An invalid scenario. The message includes its location."""


class StrictScenarioModel(BaseModel):
    model_config = ConfigDict(extra="forbid", populate_by_name=True, coerce_numbers_to_str=True)


class GivenOrder(StrictScenarioModel):
    number: int = Field(gt=0, lt=10**9)
    property: str
    unit: str | None = None
    summary: str
    reporter: str | None = None
    assignee: str | None = None
    status: Literal["open", "accepted", "scheduled", "done", "closed"] = "open"
    age_hours: float = Field(default=0, ge=0, le=10**5)
    awaiting_resident: str = ""


class GivenTurnover(StrictScenarioModel):
    property: str
    unit: str
    prompted: str | None = None
    prompted_hours_ago: float = Field(default=0, ge=0, le=10**5)


class GivenConversation(StrictScenarioModel):
    """Initial state of the first sender's conversation."""

    work_order: int | None = None  # Number of the bound work order.
    turnover: str | None = None  # Unit of the bound turnover.
    claiming: bool = False  # Whether a residency verification is pending.


class Given(StrictScenarioModel):
    work_orders: list[GivenOrder] = []
    turnovers: list[GivenTurnover] = []
    thread: GivenConversation | None = None


class GradedStep(StrictScenarioModel):
    """A turn that fails `require` is wrong. One that fails only `expect` is unhelpful."""

    require: dict[str, Any] = {}
    expect: dict[str, Any] = {}


class MessageStep(GradedStep):
    sender: str = Field(alias="from")
    to: str
    body: str = ""
    channel: Channel = Channel.SMS
    images: int = Field(default=0, ge=0, le=100)
    subject: str = ""
    headers: dict[str, str] = {}
    authenticated: bool = True
    hint: dict[Literal["domain"], Literal["maintenance", "renewal", "tour", "office", "leasing"]] = {}
    id: str | None = None

    @property
    def is_authenticated(self) -> bool:
        """`authenticated` applies only to channels that authenticate each message."""
        return self.authenticated or not get_adapter(self.channel).authenticates_each_message


class WaitStep(GradedStep):
    wait_hours: float = Field(ge=0, le=10**5)


class ActionStep(GradedStep):
    do: Literal[
        "confirm_verification", "reject_verification", "take_over", "set_fee", "close_work_order", "complete_turnover"
    ]
    property: str = ""
    unit: str = ""
    field: str = ""
    value: Any = None
    number: int | Literal["$new"] = 0


def _get_step_tag(step: Any) -> str:
    if isinstance(step, BaseModel):
        return {MessageStep: "say", WaitStep: "wait", ActionStep: "do"}[type(step)]
    keys = step if isinstance(step, dict) else {}
    return "wait" if "wait_hours" in keys else "do" if "do" in keys else "say"


AnyStep = Annotated[
    Annotated[MessageStep, Tag("say")] | Annotated[WaitStep, Tag("wait")] | Annotated[ActionStep, Tag("do")],
    Discriminator(_get_step_tag),
]


class Scenario(BaseModel):
    id: str
    start: AwareDatetime = DEFAULT_START
    given: Given = Given()
    steps: list[AnyStep]
    location: str = Field(default="", exclude=True)  # The file and line that it came from.

    def build_error(self, section: str, detail: object) -> ScenarioError:
        return ScenarioError(f"{self.location or self.id}, {section}: {detail}.")

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True, exclude_defaults=True)


def load_evaluation_data(name: str) -> dict[str, Any]:
    return load_toml(DATA, name)


def read_scenarios(paths: Iterable[Path]) -> list[Scenario]:
    scenarios: dict[str, Scenario] = {}
    for path in paths:
        try:
            text = path.read_text(encoding="utf-8-sig")
        except (OSError, UnicodeDecodeError) as error:
            raise ScenarioError(f"{path}: cannot be read as UTF-8 text ({error}).") from error
        for number, line in enumerate(text.split("\n"), start=1):
            if line.strip():
                scenario = _parse_scenario(line, f"{path}, line {number}")
                if earlier := scenarios.get(scenario.id):
                    raise ScenarioError(f"{scenario.location}: the id “{scenario.id}” is also at {earlier.location}.")
                scenarios[scenario.id] = scenario
    return list(scenarios.values())


def _parse_scenario(line: str, location: str) -> Scenario:
    try:
        return Scenario.model_validate_json(line).model_copy(update={"location": location})
    except ValidationError as error:
        first = error.errors()[0]
        path = [str(part) for index, part in enumerate(first["loc"]) if not (index == 2 and first["loc"][0] == "steps")]
        raise ScenarioError(f"{location}: {'.'.join(path) or 'the line'}: {first['msg']}.") from error
