"""Realistic bugs, each beside the same op written rightly. `python -m mutants`, in `tests/`, counts those caught."""

from mutants import contracts, gradients, refusals, rules, values

FAMILIES = {
    module.__name__.rpartition(".")[2]: module.MUTANTS for module in (values, refusals, gradients, contracts, rules)
}
MUTANTS = {name: mutant for family in FAMILIES.values() for name, mutant in family.items()}


def verdict(mutant):
    """A bug is "doubted" if the report lists more doubts with it than without."""
    try:
        doubts = mutant.check(mutant.wrong).doubts
    except AssertionError:
        return "caught"
    return "doubted" if len(doubts) > len(mutant.check(mutant.right).doubts) else "missed"
