"""The arguments of `posi` that say which models are allowed, read as a `Space`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pandas.api.types import is_list_like

from ..checks import check_flags, check_lists, check_number, check_whole
from ..errors import InputError
from .design import Design
from .space import MAX_MODELS, Space, Terms
from .term import Term


def allowing(
    design: Design,
    max_size: int | None = None,
    always: Any = None,
    focus: Any = None,
    models: Any = None,
    alternatives: Any = None,
    hierarchy: bool = True,
    max_models: float = MAX_MODELS,
    cover_intercept: bool = False,
) -> Space:
    """The space that the arguments of `posi` describe."""
    _check_arguments(design, hierarchy, cover_intercept)
    if models is not None and (max_size is not None or alternatives is not None):
        raise InputError("models= lists the whole collection, so it cannot go with max_size or alternatives.")
    terms, names = design.terms, design.own_names
    size = len(terms) if max_size is None else check_whole("max_size", max_size)
    space = Space(terms, names, design.base_columns, size, check_number("max_models", max_models, 1))

    needs = _terms_within(terms) if hierarchy and models is None else {}
    focused = space.positions(focus, "focus")
    groups = _read_groups(space, alternatives)
    choices = tuple(dict.fromkeys(own for group in groups if len(own := group.intersection(focused)) > 1))
    named = set(focused).difference(*choices).union(space.positions(always, "always"))
    forced = tuple(sorted(named.union(*(needs.get(term, ()) for term in named))))
    space = replace(space, cover_intercept=bool(cover_intercept), focus=focused, forced=forced, needs=needs)
    if models is None:
        optional = len(set(space.free).difference(*choices))
        space = replace(space, choices=choices, max_size=min(size, optional))
        space = replace(space, rivals=_rivals(space, groups))
    else:
        listed = _read_models(space, models)
        space = replace(space, listed=listed, max_size=max(map(len, listed)))
    _check_coding(space)
    return space


def _check_arguments(design: Design, hierarchy: bool, cover_intercept: bool) -> None:
    check_flags(cover_intercept=cover_intercept, hierarchy=hierarchy)
    if not design.terms:
        raise InputError("There are no terms to choose among. Pass at least one covariate.")
    if cover_intercept and (design.strata_intercepts or design.sample.effects):
        raise InputError(
            "With strata or absorb, the intercept is only the first level's, so cover_intercept=True would "
            "mislead. For their intercepts, write the strata as a factor, and put it in always=."
        )
    if cover_intercept and not design.intercept:
        raise InputError("cover_intercept=True needs an intercept, and these models have none.")


def _terms_within(terms: Sequence[Term]) -> dict[int, Terms]:
    """For each interaction, the terms of lower order within it."""
    return {
        position: frozenset(other for other, lower in enumerate(terms) if lower.parts < term.parts)
        for position, term in enumerate(terms)
        if len(term.parts) > 1
    }


def _read_groups(space: Space, alternatives: Any) -> list[Terms]:
    if not (alternatives is None or is_list_like(alternatives)):
        raise InputError("alternatives must be a list of groups of terms, such as [['x', 'log(x)']].")
    groups = [] if alternatives is None else list(alternatives)
    groups = [groups] if all(isinstance(name, str) for name in groups) else groups
    return [frozenset(space.positions(group, "alternatives")) for group in groups]


def _rivals(space: Space, groups: list[Terms]) -> dict[int, Terms]:
    rivals: dict[int, Terms] = {}
    for terms in groups:
        demands = [*({term} for term in space.forced), *space.choices]
        if sum(not terms.isdisjoint(own) for own in demands) > 1:
            raise InputError(f"{list(space.label(terms))} are alternatives, so at most one can be forced.")
        rivals |= {term: terms.union(rivals.get(term, ())) - {term} for term in terms}
    return rivals


def _read_models(space: Space, models: Any) -> tuple[Terms, ...]:
    given = check_lists("models", models, "terms, such as [['a'], ['a', 'b']]")
    free = dict.fromkeys(frozenset(space.positions(own, "models")).difference(space.forced) for own in given)
    if frozenset() in free and not space.forced:
        raise InputError("models holds a model with no terms. Leave it out: it has nothing to cover.")
    return tuple(sorted(free, key=bool))  # as they are numbered: the forced terms alone come first


def _check_coding(space: Space) -> None:
    """A term's dummies omit the levels that other terms stand in for, so it cannot go without them."""
    smallest = (frozenset({term, *space.needs.get(term, ())}) for term in range(len(space.terms)))
    for model in space.listed or smallest:
        present = model.union(space.forced)
        for term in (space.terms[position] for position in sorted(present)):
            if term.coded_against and (lacking := term.coded_against.difference(space.label(present))):
                names = list(space.label(space.positions(lacking, "terms")))
                raise InputError(
                    f"The columns of {term.name!r} omit levels that {names} stand in for, so no model "
                    f"can have it without them. Pass always={names}, or rewrite the formula."
                )
