"""Which marketing channels earn the sales? Markov attribution on a generated click log.

A channel's removal effect is the share of purchases that is lost when journeys may not pass through it.
The log and the transition table stay in DuckDB.
"""

import sqlve

STEPS = 12
CHANNELS = ["search", "social", "email", "display"]

with sqlve.connect(memory_limit="400MB") as db:
    db.connection.execute("""
        CREATE TABLE clicks AS
        SELECT visitor, step,
               ['search', 'search', 'social', 'email', 'display'][1 + (hash(visitor, step) % 5)::INT] AS page
        FROM range(200000) AS v(visitor), range(1, 6) AS s(step)
        WHERE step <= 1 + hash(visitor) % 5;

        -- Each journey begins at 'start', and ends in a purchase more often right after an email.
        INSERT INTO clicks
        SELECT visitor, 0, 'start' FROM clicks GROUP BY visitor
        UNION ALL
        SELECT visitor, 9,
               if(hash(-visitor) % 100 < if(arg_max(page, step) = 'email', 30, 5), 'bought', 'left')
        FROM clicks GROUP BY visitor;

        CREATE TABLE moves AS
        SELECT src, dst, count(*) / sum(count(*)) OVER (PARTITION BY src) AS p
        FROM (
            SELECT page AS src, lead(page, 1, page) OVER (PARTITION BY visitor ORDER BY step) AS dst
            FROM clicks
        )
        GROUP BY src, dst
    """)
    journey = sqlve.chain("moves", STEPS, initial={"start": 1})
    bought = {f"x{STEPS}": "bought"}
    overall = sqlve.probability(journey, bought, engine=db)
    print(f"{overall:.1%} of journeys end in a purchase")

    for channel in CHANNELS:
        elsewhere = {"bought", "left", *CHANNELS} - {channel}
        avoiding = {f"x{step}": elsewhere for step in range(1, STEPS)}
        kept = sqlve.probability(journey, avoiding | bought, engine=db)
        print(f"{channel:8} removal effect {1 - kept / overall:.1%}")
