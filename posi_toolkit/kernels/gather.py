"""Index work that NumPy does slowly."""

from ..arrays import Floats, Integers
from .compile import kernel


@kernel
def look_up(table: Floats, codes: Integers, out: Floats) -> None:
    """out = table[codes], without first widening the codes."""
    for i in range(len(out)):
        out[i] = table[codes[i]]


@kernel
def unrank(
    passed: Integers,
    next_option: Integers,
    sizes: Integers,
    option_bounds: Integers,
    option_items: Integers,
    forced: Integers,
    ranks: Integers,
    members: Integers,
    bounds: Integers,
    model_sizes: Integers,
) -> None:
    """List the items of the models with the given ranks, after the `forced` ones.

    A model is a rising sequence of options. Rank 0 stops; passed[budget, o] counts the ways to go on
    with an option before o, and next_option[o] is the first that may follow o.
    """
    end = bounds[0] = 0
    for model in range(len(ranks)):
        for item in forced:
            members[end] = item
            end += 1
        rank, budget, option = ranks[model], len(passed) - 1, 0
        while rank > 0:
            rank += passed[budget, option] - 1
            above = len(sizes)
            while above - option > 1:
                middle = (option + above) // 2
                option, above = (middle, above) if passed[budget, middle] <= rank else (option, middle)
            rank -= passed[budget, option]
            for item in option_items[option_bounds[option] : option_bounds[option + 1]]:
                members[end] = item
                end += 1
            budget, option = budget - sizes[option], next_option[option]
        bounds[model + 1], model_sizes[model] = end, len(passed) - 1 - budget
