"""Compare two rules of thumb for the birthday problem with the exact answer."""

import json
import math
from decimal import Decimal, getcontext
from fractions import Fraction

MAX_DAYS = 10_000
CALENDAR_DAYS = 365

# Decimal's ln and sqrt are correctly rounded, so every machine gets the same digits.
getcontext().prec = 50
LN2 = Decimal(2).ln()


def threshold(days):
    """Return the fewest people with at least an even chance of a shared
    birthday, and that chance, in exact arithmetic."""
    people, all_different, outcomes = 0, 1, 1
    while 2 * all_different > outcomes:
        all_different *= days - people
        outcomes *= days
        people += 1
    return people, 1 - Fraction(all_different, outcomes)


def root_rule(days):
    return math.ceil((2 * days * LN2).sqrt())


def pair_rule(days):
    half = Decimal("0.5")
    return math.ceil(half + (half * half + 2 * days * LN2).sqrt())


def score(rule, exact):
    errors = {days: rule(days) - people for days, people in exact.items()}
    return {
        "exact": sum(error == 0 for error in errors.values()),
        "too_few": sum(error < 0 for error in errors.values()),
        "too_many": sum(error > 0 for error in errors.values()),
        "largest_error": max(abs(error) for error in errors.values()),
    }


def main():
    exact = {days: threshold(days)[0] for days in range(1, MAX_DAYS + 1)}
    people, chance = threshold(CALENDAR_DAYS)
    results = {
        "max_days": MAX_DAYS,
        "people_at_max_days": exact[MAX_DAYS],
        "calendar": {"days": CALENDAR_DAYS, "people": people, "chance": float(round(chance, 6))},
        "root_rule": score(root_rule, exact),
        "pair_rule": score(pair_rule, exact),
    }
    with open("results/R1.json", "w", encoding="utf-8", newline="\n") as out:
        json.dump(results, out, indent=2)
        out.write("\n")


if __name__ == "__main__":
    main()
