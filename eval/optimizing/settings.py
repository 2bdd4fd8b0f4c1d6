"""The flags that `agent-eval optimize` adds to those of a run."""

from pydantic import Field, field_validator

from ...agents.settings import BackendSettings
from ...envs.settings import Settings


class SearchSettings(Settings):
    budget: int = Field(default=200, ge=1, le=1_000_000)
    """The most episodes to play, with those that confirm. Without --episodes, half of them do."""
    block: tuple[str, ...] = ()
    """A block of the template that may change. Repeat the flag for several. By default all that hold only prose."""
    proposer: str | None = Field(default=None, min_length=1)
    """The model that writes new texts. By default the player."""
    proposer_url: str | None = Field(default=None, repr=False)
    """Its server. By default the player's, if that has one."""
    proposer_api_key_env: str | None = None
    """The environment variable that holds that server's key."""
    proposer_max_tokens: int = Field(default=2048, ge=1)
    """Tokens in a reply of the proposer, with its reasoning."""
    choosing_tasks: int | None = Field(default=None, ge=1, le=100_000)
    """The size of the choosing set. By default a tenth of the episodes that are left for the search, and at least 2."""
    batch: int = Field(default=3, ge=1, le=50)
    """Learning tasks that the proposer reads about, and that its text must improve on to be scored."""
    privileged: bool = False
    """Also tell the proposer what the expert would have done."""

    @field_validator("block", mode="before")
    @classmethod
    def _one_as_list(cls, value: object) -> object:
        return [value] if isinstance(value, str) else value

    @field_validator("proposer_url")
    @classmethod
    def _an_address(cls, value: str | None) -> str | None:
        try:
            return value if value is None else BackendSettings(base_url=value).base_urls[0]
        except ValueError:
            raise ValueError("should be an address such as http://localhost:8000/v1") from None
