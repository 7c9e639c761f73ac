"""Give six talks a time slot each, so that nobody has to be in two places, at the least inconvenience."""

import sqlve
from sqlve import Factor, Model

HOURS = [9, 10, 11, 14]
TALKS = ["keynote", "joins", "indexes", "sampling", "workshop", "panel"]
ATTENDS = {
    "Ada": ["keynote", "joins", "workshop", "panel"],
    "Ben": ["keynote", "indexes", "panel"],
    "Cai": ["keynote", "sampling", "workshop"],
}

rules = [Factor.all_different(talks, name=f"the talks of {person}") for person, talks in ATTENDS.items()]
rules.append(Factor.where("keynote < panel AND joins < workshop"))

# One table of costs serves every talk.
unpopular = Factor.costs({"hour": HOURS, "cost": [2, 0, 1, 4]}, ["hour"])
late_keynote = Factor.costs({"keynote": [9], "cost": [0]}, ["keynote"], default=3)
day = Model([*rules, late_keynote, *(unpopular.on(talk) for talk in TALKS)], dict.fromkeys(TALKS, HOURS))

best = sqlve.minimize(day)
print(f"Of {sqlve.count(day)} timetables, the best costs {best.cost}:")
for hour in HOURS:
    print(f"  {hour:>2}:00  {', '.join(talk for talk in TALKS if best.assignment[talk] == hour)}")

print("\nThe best cost for each hour of the workshop:")
print(sqlve.calibrate(day, "cost").belief(["workshop"]))
