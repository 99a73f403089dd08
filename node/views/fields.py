"""What all views have in common."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

Time = Annotated[int, Field(description="Block time, in seconds since 1970.")]
Wei = Annotated[str, Field(pattern="^[0-9]+$", description="Wei, as digits: a JSON number would lose some.")]
Hex = Annotated[str, Field(pattern="^0x[0-9a-f]*$")]
Metrics = Annotated[dict[str, float], Field(description="Those of loss, accuracy, auc and rmse that apply.")]


class View(BaseModel):
    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True, defer_build=True)
