"""Which models the arguments of `posi` allow."""

import difflib
import itertools
from collections.abc import Hashable, Iterable, Iterator
from typing import Any

import numpy as np

from ..checks import check_flags, is_whole
from ..data import Design
from ..data.limits import check_size
from ..errors import InputError
from .block import Block
from .numbering import Numbering, Option

MAX_MODELS = 2**24
_MAX_OPTIONS = 250_000

Model = tuple[Hashable, ...]


class Collection:
    """The models of one `posi` call, numbered from 0. See `posi` for the arguments.

    Attributes
    ----------
    forced : tuple of int
        The positions, among the design's terms, of those in every model.
    forced_columns : tuple of int
        The design's columns that every model starts with.
    covered : ndarray of bool
        Which of the design's columns get intervals.
    """

    def __init__(
        self,
        design: Design,
        *,
        max_size: int | None = None,
        always: Any = None,
        focus: Any = None,
        models: Iterable[Any] | None = None,
        alternatives: Iterable[Any] | None = None,
        hierarchy: bool = True,
        cover_intercept: bool = False,
        max_models: float = MAX_MODELS,
    ) -> None:
        self.terms = design.terms
        self._positions = {term.name: position for position, term in enumerate(design.terms)}
        if not self.terms:
            raise InputError("There are no terms to choose among. Pass at least one covariate.")
        if max_size is not None and not (is_whole(max_size) and max_size >= 0):
            raise InputError(f"max_size must be a whole number of terms, not {max_size!r}.")
        check_flags(cover_intercept=cover_intercept, hierarchy=hierarchy)
        if not (isinstance(max_models, int | float | np.number) and max_models > 0):
            raise InputError(f"max_models must be a positive number, such as 10**8, not {max_models!r}.")
        if cover_intercept and not design.intercept:
            raise InputError("cover_intercept=True needs an intercept, and these models have none.")
        if cover_intercept and design.strata_intercepts:
            raise InputError(
                "With strata, the intercept is only the first stratum's, so cover_intercept=True would "
                "mislead. For their intercepts, write the strata as a factor, and put it in always=."
            )
        self.focus = self.positions(focus, "focus")
        self._needs = self._main_effects() if hierarchy and models is None else {}
        forced = {*self.focus, *self.positions(always, "always")}
        self.forced = tuple(sorted(forced.union(*(self._needs.get(term, ()) for term in forced))))
        self._rivals = self._read_alternatives(alternatives)
        self.forced_columns = (*design.base_columns, *self._columns_of(self.forced))
        self.covered = np.zeros(len(design.names), bool)
        self.covered[self._columns_of(self.focus or range(len(self.terms)))] = True
        self.covered[: int(cover_intercept)] = True

        free = [term for term in range(len(self.terms)) if term not in self.forced]
        self.max_size = len(free) if max_size is None else min(int(max_size), len(free))
        self._listed: set[frozenset[int]] | None = None
        if models is None:
            components = [self._options(component) for component in self._components(free)]
        elif max_size is not None or alternatives is not None:
            raise InputError(
                "models= lists the whole collection, so it cannot go with max_size or alternatives."
            )
        else:
            components = [self._read_models(models)]
        self._check_coding()
        with_empty = bool(self.forced) if self._listed is None else frozenset() in self._listed
        self._numbering = Numbering(components, self.max_size, with_empty, max_models)
        self._option_terms = Block.of(self._numbering.options)
        self._option_columns = Block.of([self._columns_of(option) for option in self._numbering.options])
        widths = sorted((len(self.terms[term].columns) for term in free), reverse=True)
        self.max_columns = len(self.forced_columns) + sum(widths[: self.max_size])
        check_size(len(design.sample), self.max_columns)

    def __len__(self) -> int:
        return self._numbering.count

    def __iter__(self) -> Iterator[Model]:
        for first in range(0, len(self), 4096):
            yield from self.labels(range(first, min(first + 4096, len(self))))

    def __contains__(self, terms: Any) -> bool:
        try:
            self.resolve(terms)
        except InputError:
            return False
        return True

    @property
    def listed(self) -> bool:
        """Whether the models were given one by one."""
        return self._listed is not None

    def probes(self, count: int) -> Block:
        """About `count` evenly spaced models. An odd spacing meets every term both in and out."""
        return self.block(range(0, len(self), -(-len(self) // count) | 1))

    def block(self, models: range) -> Block:
        """The design's columns in each of the numbered models."""
        return self._numbering.expand(models, self._option_columns, self.forced_columns, self.max_columns)

    def labels(self, models: range) -> list[Model]:
        """The names of the terms of each of the numbered models, in the design's order."""
        block = self._numbering.expand(
            models, self._option_terms, self.forced, len(self.forced) + self.max_size
        )
        model = np.repeat(np.arange(len(models)), np.diff(block.bounds))
        ordered = np.sort(model * len(self.terms) + block.members) % len(self.terms)
        names = np.fromiter(self._positions, object, len(self.terms))[ordered].tolist()
        return [tuple(names[first:last]) for first, last in itertools.pairwise(block.bounds.tolist())]

    def label(self, model: Iterable[int]) -> Model:
        """The names of some terms, in the design's order."""
        return tuple(self.terms[term].name for term in sorted(model))

    def columns(self, model: Iterable[int]) -> list[int]:
        """A model's columns: the forced ones, then the rest in the design's order."""
        return [*self.forced_columns, *self._columns_of(sorted(set(model) - set(self.forced)))]

    def barred_by_size(self, model: frozenset[int]) -> list[int]:
        """The terms that only `max_size` keeps from joining a model."""
        if self.listed or len(model) - len(self.forced) < self.max_size:
            return []
        others = (term for term in range(len(self.terms)) if term not in model)
        return [
            t for t in others if self._needs.get(t, set()) <= model and not self._rivals.get(t, set()) & model
        ]

    def resolve(self, terms: Any) -> tuple[int, ...]:
        """The positions of the terms of a model in the collection. Forced terms may be left out."""
        model = {*self.positions(terms, "terms"), *self.forced}
        free = frozenset(model.difference(self.forced))
        lacking = set().union(*(self._needs.get(term, ()) for term in model)) - model
        if self._listed is not None and free not in self._listed:
            reason = "it is not among the models that were listed"
        elif not model:
            reason = "it has no terms"
        elif len(free) > self.max_size:
            reason = f"it has {len(free)} terms besides the forced ones, and max_size is {self.max_size}"
        elif lacking:
            reason = f"an interaction needs {list(self.label(lacking))} beside it, unless hierarchy=False"
        elif any(self._rivals.get(term, set()) & model for term in model):
            reason = "it holds two alternatives"
        else:
            return tuple(sorted(model))
        raise InputError(
            f"The model {list(self.label(model))} is outside the collection: {reason}. The intervals "
            "hold only for models in it. Run posi on a collection with every model you might have chosen."
        )

    def positions(self, names: Any, argument: str) -> tuple[int, ...]:
        """The positions of one named term, or of several."""
        if names is None:
            return ()
        single = isinstance(names, str) or not isinstance(names, Iterable)
        if isinstance(names, str) and names not in self._positions:
            names, single = names.split(" + "), False  # as summaries print a model
        names = [names] if single else list(names)
        for name in names:
            if (
                isinstance(name, bool | np.bool_)
                or not isinstance(name, Hashable)
                or name not in self._positions
            ):
                known = {str(term): term for term in self._positions}
                nearest = [known[text] for text in difflib.get_close_matches(str(name), known, 8, 0.0)]
                raise InputError(
                    f"{argument} holds {name!r}, which is not a term. The nearest are {nearest}."
                )
        return tuple(dict.fromkeys(self._positions[name] for name in names))

    def _columns_of(self, terms: Iterable[int]) -> list[int]:
        return [column for term in terms for column in self.terms[term].columns]

    def _check_coding(self) -> None:
        """A term's dummies omit the levels that other terms stand in for, so it cannot go without them."""
        smallest = (frozenset({term, *self._needs.get(term, ())}) for term in range(len(self.terms)))
        for model in smallest if self._listed is None else self._listed:
            present = self.label(model.union(self.forced))
            for term in (self.terms[self._positions[name]] for name in present):
                if term.coded_against and (lacking := term.coded_against.difference(present)):
                    names = sorted(lacking, key=self._positions.__getitem__)
                    raise InputError(
                        f"The columns of {term.name!r} omit levels that {names} stand in for, so no model "
                        f"can have it without them. Pass always={names}, or rewrite the formula."
                    )

    def _main_effects(self) -> dict[int, set[int]]:
        """For each interaction, the terms of lower order within it."""
        return {
            position: {other for other, lower in enumerate(self.terms) if lower.parts < term.parts}
            for position, term in enumerate(self.terms)
            if len(term.parts) > 1
        }

    def _read_alternatives(self, alternatives: Any) -> dict[int, set[int]]:
        if not isinstance(alternatives, Iterable | None) or isinstance(alternatives, str):
            raise InputError("alternatives must be a list of groups of terms, such as [['x', 'log(x)']].")
        groups = list(alternatives if alternatives is not None else ())
        rivals: dict[int, set[int]] = {}
        for group in [groups] if all(isinstance(name, str) for name in groups) else groups:
            terms = set(self.positions(group, "alternatives"))
            if len(terms.intersection(self.forced)) > 1:
                raise InputError(f"{list(self.label(terms))} are alternatives, so at most one can be forced.")
            for term in terms:
                rivals.setdefault(term, set()).update(terms - {term})
        return rivals

    def _read_models(self, models: Any) -> list[Option]:
        listed = list(models) if isinstance(models, Iterable) and not isinstance(models, str) else []
        if not listed or any(isinstance(model, str) or not isinstance(model, Iterable) for model in listed):
            raise InputError(
                "models must be a list of models, each a list of terms, such as [['a'], ['a', 'b']]."
            )
        free = dict.fromkeys(
            frozenset(self.positions(model, "models")).difference(self.forced) for model in listed
        )
        if frozenset() in free and not self.forced:
            raise InputError("models holds a model with no terms. Leave it out: it has nothing to cover.")
        self._listed, self.max_size = set(free), max(map(len, free))
        return [tuple(sorted(model)) for model in free if model]

    def _components(self, free: list[int]) -> list[list[int]]:
        linked = {term: {term} for term in free}
        for term, others in [*self._needs.items(), *self._rivals.items()]:
            merged = set().union(*(linked.get(other, ()) for other in {term, *others}))
            linked.update(dict.fromkeys(merged, merged))
        return [sorted(linked[term]) for term in free if term == min(linked[term])]

    def _options(self, component: list[int]) -> list[Option]:
        forced = frozenset(self.forced)
        options = [forced]
        for term in sorted(component, key=lambda term: len(self.terms[term].parts)):
            needs, rivals = self._needs.get(term, set()), self._rivals.get(term, set())
            room = self.max_size + len(forced)
            options += [
                chosen | {term}
                for chosen in options
                if len(chosen) < room and needs <= chosen and not rivals & chosen
            ]
            if len(options) > _MAX_OPTIONS:
                raise InputError(
                    f"The terms linked to {self.terms[term].name!r} by interactions or alternatives combine "
                    f"in more than {_MAX_OPTIONS:,} ways. Set max_size, force terms with always=, or use "
                    "fewer interactions."
                )
        return [tuple(sorted(chosen - forced)) for chosen in options[1:]]
