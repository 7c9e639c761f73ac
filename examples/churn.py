"""Learn a churn network from customers with gaps in their records, then score every one of them."""

import sqlve

CUSTOMERS = """
    CREATE TABLE customers AS
    WITH truth AS (
        SELECT range AS id, ['basic', 'plus', 'pro'][1 + range % 3] AS plan,
               hash(id || 'c') % 100 < 30 AS complained,
               hash(id || 'i') % 100 < IF(complained, 50, 15) AS inactive,
               hash(id || 'x') % 100 < IF(inactive, 55, 5) + IF(complained AND plan = 'basic', 20, 0)
                   AS churned
        FROM range(200000))
    SELECT id, plan, IF(random() < 0.8, complained, NULL) AS complained,
           IF(random() < 0.7, inactive, NULL) AS inactive, churned
    FROM truth"""

with sqlve.connect() as db:
    db.connection.execute(CUSTOMERS)
    parents = {"inactive": ["complained"], "churned": ["plan", "complained", "inactive"]}
    model = sqlve.fit(parents, "customers", prior=1, engine=db)
    print(model.report)
    scores = sqlve.score(model, "customers", ["churned"], ["id", "plan", "complained", "inactive"], engine=db)
    print(scores.text(8))
    print(scores.summary())
