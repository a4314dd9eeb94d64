"""How a model is to be found: a method, its optimizer and their settings, or a published system by name."""

import re
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from app.core.methods import METHODS
from app.core.preprocessing.scaling import Inputs
from app.core.spec.presets import PRESETS
from app.core.tuning.optimizers import OPTIMIZERS
from app.errors import Invalid

if TYPE_CHECKING:
    MethodName = str
    FinalistName = str
    OptimizerName = str
    PresetName = str
else:
    MethodName = Literal[("auto", *METHODS)]
    FinalistName = Literal[tuple(METHODS)]
    OptimizerName = Literal[tuple(OPTIMIZERS)]
    PresetName = Literal[tuple(PRESETS)]

HeldParameters = dict[str, Annotated[float, Field(ge=-1e9, le=1e9)]]


class Search(BaseModel):
    """What is left out is planned from the size of the data and the budget."""

    model_config = ConfigDict(extra="forbid")

    population: int | None = Field(None, ge=1, le=500, description="For `lbfgs`, the number of starts.")
    iterations: int | None = Field(None, ge=1, le=1_000_000)


class Design(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    preset: PresetName | None = Field(None, description="A published system. Other fields override its settings.")
    method: MethodName | None = Field(None, description="Default: `auto`, which races all methods.")
    finalists: dict[FinalistName, HeldParameters] | None = Field(
        None, description="For `auto`: skips the heats, and trains `linear` and these, each with parameters to hold."
    )
    optimizer: OptimizerName | None = Field(None, description="Each method has a default.")
    search: Search = Search()
    options: dict[str, Any] = Field({}, description="The method's own choices, such as a GP's `kernel`.")
    parameters: HeldParameters = Field({}, description="Parameters to hold at these values instead of searching them.")
    inputs: Inputs = Inputs()
    validation: Literal["folds", "last_quarter"] | None = Field(
        None, description="Which training rows a search is scored on. Default: all, by folds."
    )

    def resolved(self) -> Self:
        """With the preset's settings and the defaults filled in, or a refusal."""
        given = self.model_dump(include=set(Design.model_fields), exclude_unset=True, exclude_none=True)
        preset = dict(PRESETS[self.preset]) if self.preset else {}
        if self.method not in (None, preset.get("method")):
            preset = {name: value for name, value in preset.items() if name in ("inputs", "validation")}
        for name, value in given.items():
            preset[name] = preset.get(name, {}) | value if isinstance(value, dict) else value
        design = Design.model_validate({"method": "auto", "validation": "folds"} | preset)
        if design.method != "auto":
            design.optimizer = design.optimizer or METHODS[design.name].optimizer
        design._check()
        return self.model_copy(update=dict(design))

    @property
    def name(self) -> str:
        return self.method or "auto"

    def _check(self) -> None:
        if self.search.population == 1 and self.optimizer not in ("lbfgs", "random"):
            raise Invalid(
                "population_too_small", "Only `lbfgs` and `random` work with a population of 1. Use 2 or more."
            )
        if self.method == "auto":
            if self.options or self.parameters:
                raise Invalid("needs_method", "`options` and `parameters` belong to one method. Name it in `method`.")
            for name, parameters in (self.finalists or {}).items():
                Design(method=name, parameters=parameters).resolved()
            return
        if self.finalists:
            raise Invalid(
                "needs_auto", f"`finalists` belongs to `auto`, and the method is {self.method}. Leave one out."
            )
        method = METHODS[self.name]
        if not fits(self.optimizer, self.name):
            others = ", ".join(name for name in OPTIMIZERS if fits(name, self.name))
            raise Invalid(
                "optimizer_does_not_fit",
                f"The optimizer {self.optimizer} follows a gradient, which the method {self.method} does not have. "
                f"Use one of {others}.",
            )
        try:
            method.model_validate(self.options)
        except ValidationError as error:
            fault, known = error.errors()[0], ", ".join(method.model_fields) or "none"
            raise Invalid(
                "bad_option", f"options.{fault['loc'][0]}: {fault['msg']}. {self.method} has: {known}."
            ) from None
        for name, value in self.parameters.items():
            if not re.fullmatch(method.settable, name, re.DOTALL):
                raise Invalid(
                    "bad_parameter", f"{self.method} has no parameter {name!r}. Names match {method.settable}."
                )
            may_be_zero = re.fullmatch("penalty|epsilon|noise|weight:.*", name, re.DOTALL)
            if not (name.startswith("bend:") or value >= (0 if may_be_zero else 1e-9)):
                raise Invalid(
                    "bad_parameter", f"The parameter {name!r} has to be {'0 or more' if may_be_zero else 'above 0'}."
                )


def fits(optimizer: str | None, method: str) -> bool:
    return optimizer is not None and (METHODS[method].has_gradient or not OPTIMIZERS[optimizer].needs_gradient)
