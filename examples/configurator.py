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
}
fits = {"frame": ["road", "road", "gravel", "gravel", "city", "city"], "tyre_mm": [25, 32, 32, 45, 32, 45]}
rules = [
    Factor.allowed(fits, ["frame", "tyre_mm"], name="the tyres fit the frame"),
    Factor.where("tyre_mm <= 32 OR brakes = 'disc'", name="wide tyres need disc brakes"),
    Factor.where("drive = 'chain' OR gears = 'hub'", name="a belt needs hub gears"),
    Factor.forbidden(
        {"frame": ["road"], "gears": ["hub"]}, ["frame", "gears"], name="no hub on a road frame"
    ),
    Factor.where("frame <> 'city' OR mudguards", name="city frames have mudguards"),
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

prices = [
    Factor.costs({"frame": OPTIONS["frame"], "cost": [900, 800, 500]}, ["frame"]),
    Factor.costs({"gears": OPTIONS["gears"], "cost": [120, 260]}, ["gears"]),
    Factor.costs({"mudguards": [True], "cost": [45]}, ["mudguards"], default=0),
]
print("\nThe cheapest of them:")
print(sqlve.best(Model(rules + prices, OPTIONS), 3, evidence=chosen))

try:
    sqlve.solutions(bicycles, evidence={**chosen, "frame": "road"})
except sqlve.Impossible as refusal:
    print("\nWhy not a road frame?", *refusal.conflict, sep="\n  ")
