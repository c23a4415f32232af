"""A collection of models in words, for the summary of `posi`."""

from collections.abc import Hashable, Iterable, Sequence

from ..models import Space
from .model_tables import ModelTables
from .report import some_of


def describe_models(space: Space, n_models: int) -> str:
    """How many there are, and what they all hold."""
    text = f"{n_models:,}, from {len(space.terms):,} terms"
    if space.forced:
        text += f"; always with {_names(space, space.forced)}"
    return text + "".join(f"; one of {_names(space, group)}" for group in space.choices)


def describe_covered(space: Space) -> str:
    """What gets intervals."""
    count = len(space.contrasts)
    contrasts = f" and {count:,} contrast{'s' * (count > 1)}" if count else ""
    return (_names(space, space.focus) or "every term") + contrasts


def describe_variants(
    responses: Sequence[Hashable], subsets: Sequence[Hashable], tables: Sequence[ModelTables]
) -> dict[str, str]:
    """Any further responses, and the first one's subsets, with their numbers of rows."""

    def with_sizes(names: Sequence[Hashable], own: Sequence[ModelTables]) -> str:
        sizes = ("" if table.n is None else f" ({table.n:,} rows)" for table in own)
        return some_of([f"{name}{size}" for name, size in zip(names, sizes, strict=True)])

    count = len(subsets)
    facts = {
        "Other responses": with_sizes(responses[1:], tables[count::count]),
        "Subsets": with_sizes(subsets[1:], tables[1:count]),
    }
    return {name: text for name, text in facts.items() if text}


def _names(space: Space, terms: Iterable[int]) -> str:
    return ", ".join(map(str, space.label(terms)))
