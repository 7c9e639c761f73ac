-- 20,000 made-up deliveries. Distance, rain and the carrier decide the delay, and some readings are lost.
WITH chances AS (
    SELECT range AS id,
           abs(sin(range * 1.1 + 1)) * 10007 % 1 AS a, abs(sin(range * 2.3 + 2)) * 10009 % 1 AS b,
           abs(sin(range * 3.7 + 3)) * 10037 % 1 AS c, abs(sin(range * 4.3 + 4)) * 10039 % 1 AS d
    FROM range(20000)
), trips AS (
    SELECT id, d, round(5 + 300 * a * a, 1) AS km, round(20 * b * b * b, 1) AS rain_mm,
           CASE WHEN c < 0.8 - 0.6 * a THEN 'van' ELSE 'truck' END AS carrier
    FROM chances
)
SELECT id, carrier, km,
       CASE WHEN id % 13 > 0 THEN rain_mm END AS rain_mm,
       CASE WHEN id % 31 > 0
            THEN round(km / 8 + 2 * rain_mm + CASE carrier WHEN 'van' THEN 0 ELSE 12 END + 30 * d - 30)
       END AS delay
FROM trips
