-- P(rain | grass = wet), by bucket elimination.
--
-- Joining all four tables would give the answer, but that join grows exponentially with the variables.
-- So take one variable at a time: join only the tables that mention it (its bucket), multiply their
-- weights, and sum it out with GROUP BY. The result, a message, replaces those tables.

-- Evidence is a filter. The observed variable then leaves the table.
CREATE TEMPORARY TABLE wet_grass AS
SELECT rain, sprinkler, p FROM grass WHERE grass = 'wet';

-- The bucket of sprinkler. Its message is P(wet | season, rain).
CREATE TEMPORARY TABLE from_sprinkler AS
SELECT s.season, w.rain, SUM(s.p * w.p) AS p
FROM sprinkler AS s
JOIN wet_grass AS w ON w.sprinkler = s.sprinkler
GROUP BY s.season, w.rain;

-- The bucket of season. Its message is P(wet, rain).
CREATE TEMPORARY TABLE from_season AS
SELECT r.rain, SUM(s.p * r.p * m.p) AS p
FROM season AS s
JOIN rain AS r ON r.season = s.season
JOIN from_sprinkler AS m ON m.season = r.season AND m.rain = r.rain
GROUP BY r.rain;

-- Only rain is left. Its weights sum to P(wet), and dividing by that gives the posterior.
--
-- With MAX for SUM, the same steps find the weight of the most probable explanation. With every weight 1,
-- they count solutions. Products of hundreds of weights underflow, so generated scripts add logarithms.
SELECT rain, p / SUM(p) OVER () AS probability
FROM from_season
ORDER BY rain;
