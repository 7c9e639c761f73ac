"""From a log of page views to sessions in which each view has a mood, learned with no labels."""

import sqlve

# Visitors browse for a while, and some then turn to buying. One page in twenty was not recorded.
VIEWS = """
    CREATE TABLE views AS
    SELECT s.range AS session,
           TIMESTAMP '2024-03-01' + INTERVAL (600 * s.range + 20 * v.range) SECOND AS seen,
           IF(hash(session || 'g' || v.range) % 20 = 0, NULL,
              IF(v.range < 2 + hash(session || 'turn') % 12,
                 ['home', 'search', 'search', 'item', 'item'], ['item', 'cart', 'cart', 'address', 'pay']
              )[1 + (hash(session || 'p' || v.range) % 5)::INT]) AS page
    FROM range(3000) AS s, range(16) AS v
    WHERE v.range <= hash(session || 'length') % 16"""

with sqlve.connect() as db:
    db.connection.execute(VIEWS)
    model = sqlve.fit_chain("views", "session", "seen", "page", states=2, prior=1, tolerance=1e-6, engine=db)
    print(model.report)
    print(sqlve.query(model, ["y1"], evidence={"x1": 0}, engine=db))
    decoded = sqlve.score_chain(model, "views", "session", "seen", "page", keep=["page"], engine=db)
    print(decoded.text(16))
    print(decoded.summary())
