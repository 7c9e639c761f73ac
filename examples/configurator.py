"""A bicycle configurator: after each choice, which options are still open, dead or forced?"""

import sqlve
from sqlve import Factor, Model

OPTIONS = {
    "frame": ["road", "gravel", "city"],
    "tyre_mm": [25, 32, 45],
    "brakes": ["rim", "disc"],
    "drive": ["chain", "belt"],
    "gears": ["derailleur", "hub"],
    "mudguards": [False, True],
    "rack": [False, True],
    "lights": [False, True],
    "basket": [False, True],
}
PRICE = """CASE frame WHEN 'road' THEN 900 WHEN 'gravel' THEN 800 ELSE 500 END + IF(gears = 'hub', 260, 120)
    + 45 * mudguards::INT + 60 * rack::INT + 80 * lights::INT + 30 * basket::INT"""
fits = {"frame": ["road", "road", "gravel", "gravel", "city", "city"], "tyre_mm": [25, 32, 32, 45, 32, 45]}
rules = [
    Factor.allowed(fits, ["frame", "tyre_mm"], name="the tyres fit the frame"),
    Factor.where("tyre_mm <= 32 OR brakes = 'disc'", name="wide tyres need disc brakes"),
    Factor.where("drive = 'chain' OR gears = 'hub'", name="a belt needs hub gears"),
    Factor.where("NOT (frame = 'road' AND gears = 'hub')", name="no hub on a road frame"),
    Factor.where("frame <> 'city' OR mudguards", name="city frames have mudguards"),
    Factor.where("rack::INT + lights::INT + basket::INT <= 2", name="at most two extras"),
    Factor.define("price", PRICE),
    Factor.where("price <= 1150", name="the budget"),
]
bicycles = Model(rules, OPTIONS)
print(f"{sqlve.count(bicycles)} bicycles can be built.")

chosen = {"drive": "belt", "brakes": "rim"}
left = sqlve.counts(bicycles, evidence=chosen)  # every option, in two passes
print("\nWith a belt and rim brakes:")
for part in OPTIONS:
    if part not in chosen:
        open_ = [f"{option} ({count})" for option, count in left[part].items() if count]
        print(f"  {part:<10} {'forced' if len(open_) == 1 else 'open':<7} {', '.join(open_)}")

prices = [price for price, count in left["price"].items() if count]
cost = Factor.costs({"price": prices, "cost": prices}, ["price"])
print("\nThe cheapest of them:")
print(sqlve.best(bicycles.add(cost), 3, evidence=chosen))

try:
    sqlve.solutions(bicycles, evidence={**chosen, "frame": "road"})
except sqlve.Impossible as refusal:
    print("\nWhy not a road frame?", *refusal.conflict, sep="\n  ")
