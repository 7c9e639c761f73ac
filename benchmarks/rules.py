"""Models whose rules are written plainly, each with a question and its known answer."""

from itertools import combinations
from math import factorial
from random import Random

import sqlve
from sqlve import Factor, Model


def named(prefix, count):
    return [f"{prefix}{number}" for number in range(count)]


def two_to_four_of_forty():
    options = named("x", 40)
    return Model([Factor.where(f"{' + '.join(options)} BETWEEN 2 AND 4")], dict.fromkeys(options, (0, 1)))


def eight_that_add_up():
    numbers = named("n", 8)
    return Model([Factor.where(f"{' + '.join(numbers)} = 20")], dict.fromkeys(numbers, range(21)))


def three_equations():
    rules = map(Factor.where, ["u = v + w", "w = u - k", "k = 402 - 2 * v"])
    return Model(rules, dict.fromkeys("uvwk", range(5, 900)))


def fever_of_200_causes():
    causes = named("z", 200)
    rules = [Factor.where(f"fever = ({' OR '.join(causes)})"), Factor.where("fever")]
    return Model(rules, dict.fromkeys([*causes, "fever"], (False, True)))


def twelve_tasks():
    people = named("p", 12)
    return Model([Factor.all_different(people)], dict.fromkeys(people, range(12)))


def twelve_tasks_by_pairs():
    people = named("p", 12)
    rules = [Factor.where(f"{one} <> {other}") for one, other in combinations(people, 2)]
    return Model(rules, dict.fromkeys(people, range(12)))


def magic_squares():
    rows = [named(f"c{row}", 4) for row in range(4)]
    diagonals = [[row[at] for at, row in enumerate(way)] for way in (rows, rows[::-1])]
    cells = [cell for row in rows for cell in row]
    sums = [Factor.where(f"{' + '.join(line)} = 34") for line in (*rows, *zip(*rows), *diagonals)]
    return Model([Factor.all_different(cells), *sums], dict.fromkeys(cells, range(1, 17)))


def configurator(seed=0, priced=False):
    """60 options with a budget, a cardinality and 25 other rules."""
    random, options = Random(seed), named("o", 60)
    prices = {option: random.randint(10, 400) for option in options}
    forms = ["{} <= {}", "{} + {} <= 1", "{} = 0 OR {} = 1 OR {} = 1", "{} + {} + {} = 1"]
    texts = [random.choice(forms).format(*random.sample(options, 3)) for _ in range(25)]
    texts.append(f"{' + '.join(f'{price} * {option}' for option, price in prices.items())} <= 3000")
    texts.append(f"{' + '.join(random.sample(options, 60))} BETWEEN 8 AND 20")
    costs = [Factor.costs({name: [0, 1], "cost": [0, price]}, [name]) for name, price in prices.items()]
    return Model([*map(Factor.where, texts), *costs * priced], dict.fromkeys(options, (0, 1)))


def dead_options(model):
    found = sqlve.counts(model)
    return sum(not found[name][1] for name in model.variables)


def cheapest(model):
    return sqlve.minimize(model).cost


CASES = {
    "2 to 4 of 40 options": (two_to_four_of_forty, sqlve.count, 102_050),
    "Eight numbers that add up to 20": (eight_that_add_up, sqlve.count, 888_030),
    "Three equations on 895 states": (three_equations, sqlve.count, 761),
    "An OR of 200 causes": (fever_of_200_causes, sqlve.count, 2**200 - 1),
    "12 tasks, by all_different": (twelve_tasks, sqlve.count, factorial(12)),
    "12 tasks, by 66 rules": (twelve_tasks_by_pairs, sqlve.count, factorial(12)),
    "Configurator: count": (configurator, sqlve.count, None),
    "Configurator: dead options": (configurator, dead_options, None),
    "Configurator: cheapest": (lambda: configurator(priced=True), cheapest, None),
    "Magic squares of order 4": (magic_squares, sqlve.count, 7040),
}
