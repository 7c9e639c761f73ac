-- Each query lists one kind of bad row in the table grass, and returns nothing if the table is sound.

-- A state is missing.
SELECT * FROM grass WHERE rain IS NULL OR sprinkler IS NULL OR grass IS NULL;

-- A weight is missing, negative, infinite or NaN. Both engines sort NaN above infinity.
SELECT * FROM grass WHERE p IS NULL OR p < 0 OR p >= CAST('Infinity' AS DOUBLE PRECISION);

-- A combination is listed twice, so a join would count it twice.
SELECT rain, sprinkler, grass, COUNT(*) AS copies
FROM grass
GROUP BY rain, sprinkler, grass
HAVING COUNT(*) > 1;

-- The probabilities under some parents are more than 1% from a total of 1. Closer ones are normalized.
SELECT rain, sprinkler, SUM(p) AS total
FROM grass
GROUP BY rain, sprinkler
HAVING ABS(SUM(p) - 1) > 0.01;

-- A combination of parents has no rows, so a join would silently rule it out.
SELECT r.rain, s.sprinkler
FROM (SELECT rain FROM rain UNION SELECT rain FROM grass) AS r
CROSS JOIN (SELECT sprinkler FROM sprinkler UNION SELECT sprinkler FROM grass) AS s
WHERE NOT EXISTS (SELECT 1 FROM grass AS g WHERE g.rain = r.rain AND g.sprinkler = s.sprinkler);
