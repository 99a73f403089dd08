"""The expected failures of data, models and training."""


class TrainerError(Exception):
    """A failure that the user can put right. Its message names the cause and the remedy."""


class DataError(TrainerError):
    """Every problem that one pass over the data found."""

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems: list[str] = list(problems)

    def __str__(self) -> str:
        return "\n".join(self.problems)
