"""Which models are allowed. A space is never counted or listed, so it may hold any number of them."""

import difflib
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..arrays import Booleans, Floats
from ..errors import InputError
from .block import Block
from .design import Design
from .term import Term

MAX_MODELS = 2**24
Model = tuple[Hashable, ...]  # the names of its terms
Terms = frozenset[int]  # their positions


@dataclass(frozen=True, eq=False)
class Space:
    """The rules on which terms may form a model. `allowing` reads them from the arguments of `posi`."""

    terms: tuple[Term, ...]
    names: tuple[Hashable, ...]  # those of the design's columns, but for any strata's
    base_columns: tuple[int, ...]
    max_size: int
    max_models: float = MAX_MODELS
    cover_intercept: bool = False
    forced: tuple[int, ...] = ()  # the terms in every model
    focus: tuple[int, ...] = ()  # the terms that alone are covered: forced, or among `choices`
    needs: Mapping[int, Terms] = field(default_factory=dict)  # for a term, those that must be beside it
    rivals: Mapping[int, Terms] = field(default_factory=dict)  # and those that must not
    listed: tuple[Terms, ...] | None = None  # any models given one by one, less the forced terms
    choices: tuple[Terms, ...] = ()  # groups of focus terms, of each of which a model takes exactly one
    contrasts: Mapping[Hashable, Mapping[Hashable, float]] = field(default_factory=dict)  # weights by name

    @cached_property
    def free(self) -> list[int]:
        """The terms that are not forced."""
        return sorted(set(range(len(self.terms))).difference(self.forced))

    @cached_property
    def forced_columns(self) -> tuple[int, ...]:
        """The columns that every model starts with."""
        return *self.base_columns, *self.columns_of(self.forced)

    @cached_property
    def max_columns(self) -> int:
        """No model has more columns."""
        widths = sorted((len(self.terms[term].columns) for term in self.free), reverse=True)
        return len(self.forced_columns) + sum(widths[: self.max_size + len(self.choices)])

    @property
    def covered(self) -> Booleans:
        """Which of the design's columns get intervals."""
        every_term = self.columns_of(range(len(self.terms)))
        covered = np.zeros(len(self.base_columns) + len(every_term), bool)
        covered[self.columns_of(self.focus) or every_term] = True
        covered[0] |= self.cover_intercept
        return covered

    @property
    def lines(self) -> tuple[Hashable, ...]:
        """The names of all that a table may have a row for: the columns, and then the contrasts."""
        return *self.names, *self.contrasts

    @cached_property
    def declared(self) -> Floats:
        """The contrasts' weights, by the design's columns."""
        weights = np.zeros((len(self.contrasts), len(self.covered)))
        for row, own in zip(weights, self.contrasts.values(), strict=True):
            row[[self.names.index(name) for name in own]] = list(own.values())
        return weights

    def declaring(self, contrasts: Mapping[Hashable, Mapping[Hashable, float]]) -> Self:
        """The same with some contrasts, each of which some model must hold."""
        space = replace(self, contrasts=contrasts)
        for name, weights in zip(contrasts, space.declared, strict=True):
            terms = {j for j, term in enumerate(self.terms) if weights[list(term.columns)].any()}
            model = frozenset(terms.union(self.forced, *(self.needs.get(term, ()) for term in terms)))
            if self.listed is not None:
                held = any(model <= own.union(self.forced) for own in self.listed)
            else:
                completed = model.union(min(group) for group in self.choices if model.isdisjoint(group))
                held = not self.objection(completed)
            if not held:
                raise InputError(
                    f"The contrast {name!r} needs the terms {list(self.label(terms))} in one model, and the "
                    "collection has none such. Remove it, or widen the collection."
                )
        return space

    def size(self, model: Terms) -> int:
        """How many of a model's terms it might have gone without."""
        return len(model) - len(self.forced) - len(self.choices)

    def on(self, design: Design) -> Self:
        """The same rules for a design with the same terms, but perhaps other dummies of fixed effects."""
        return replace(self, terms=design.terms, names=design.own_names, base_columns=design.base_columns)

    def columns_of(self, terms: Iterable[int]) -> list[int]:
        """The columns of some terms."""
        return [column for term in terms for column in self.terms[term].columns]

    def columns(self, model: Iterable[int]) -> list[int]:
        """A model's columns: the forced ones, then the rest in the design's order."""
        return [*self.forced_columns, *self.columns_of(sorted(set(model).difference(self.forced)))]

    def block(self, models: Sequence[Terms]) -> Block:
        """The columns of some models."""
        sizes = np.array([self.size(model) for model in models])
        return Block.of([self.columns(model) for model in models])._replace(sizes=sizes)

    def label(self, model: Iterable[int]) -> Model:
        """The names of some terms, in the design's order."""
        return tuple(self.terms[term].name for term in sorted(model))

    def objection(self, model: Terms) -> str:
        """Why a model that holds the forced terms is not allowed, or "" if it is."""
        free = model.difference(self.forced)
        if self.listed is not None and free not in self._listed:
            return "it is not among the models that were listed"
        for group in self.choices:
            if len(model & group) != 1:
                return f"it needs exactly one of {list(self.label(group))}"
        if (size := self.size(model)) > self.max_size:
            return f"it has {size} terms besides the forced ones, and max_size is {self.max_size}"
        if lacking := {other for term in model for other in self.needs.get(term, ())} - model:
            return f"an interaction needs {list(self.label(lacking))} beside it, unless hierarchy=False"
        if any(model.intersection(self.rivals.get(term, ())) for term in model):
            return "it holds two alternatives"
        return ""

    def may_join(self, term: int, model: Terms) -> bool:
        """Whether a term has what it needs in a model, and no rival there."""
        return model.issuperset(self.needs.get(term, ())) and model.isdisjoint(self.rivals.get(term, ()))

    def neighbours(self, model: Terms, down: bool, up: bool) -> list[Terms]:
        """The models that differ by one term or, in a list, the nearest that are nested with this one."""
        if self.listed is None:
            changed = (model ^ {term} for term in self.free if (down if term in model else up))
            return [other for other in changed if not self.objection(other)]
        models = [other.union(self.forced) for other in self.listed]
        smaller = [other for other in models if down and other < model]
        larger = [other for other in models if up and other > model]
        nearest = [one for one in smaller if not any(one < other for other in smaller)]
        return nearest + [one for one in larger if not any(one > other for other in larger)]

    def resolve(self, terms: Any) -> Terms:
        """The allowed model that some names stand for. Forced terms may be left out."""
        model = frozenset({*self.positions(terms, "terms"), *self.forced})
        if reason := self.objection(model) if model else "it has no terms":
            raise InputError(
                f"The model {list(self.label(model))} is outside the collection: {reason}. The intervals "
                "hold only for models in it. Run posi on a collection with every model you might have chosen."
            )
        return model

    def positions(self, names: Any, argument: str) -> tuple[int, ...]:
        """The positions of one named term, or of several."""
        if names is None:
            return ()
        single = isinstance(names, str) or not isinstance(names, Iterable)
        if isinstance(names, str) and names not in self._positions:
            names, single = names.split(" + "), False  # as summaries print a model
        names = [names] if single else list(names)
        for name in names:
            could_name = isinstance(name, Hashable) and not isinstance(name, bool | np.bool_)
            if not could_name or name not in self._positions:
                known = {str(term): term for term in self._positions}
                nearest = [known[text] for text in difflib.get_close_matches(str(name), known, 8, 0.0)]
                raise InputError(
                    f"{argument} holds {name!r}, which is not a term. The nearest are {nearest}."
                )
        return tuple(dict.fromkeys(self._positions[name] for name in names))

    @cached_property
    def _positions(self) -> dict[Hashable, int]:
        return {term.name: position for position, term in enumerate(self.terms)}

    @cached_property
    def _listed(self) -> frozenset[Terms]:
        return frozenset(self.listed or ())
